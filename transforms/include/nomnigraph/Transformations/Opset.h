// ONNX opsets as targets.
#pragma once

#include "nomnigraph/Transformations/Legalize.h"

namespace nom::transforms {

/// Accepts the operators and types that `opset` has, in a module of that opset. An operator that
/// lacks a type there computes in a wider one.
Target opsetTarget(int opset);

/// Every operator keeps its meaning, and calls of the model's functions are replaced by their
/// bodies. Throws, naming the operators that prevent it.
void raiseOpset(repr::Rewriter& rw, int opset);
/// Raises the opset, or lowers it to 11 at the least. What the older one lacks is said with the
/// operators that it has. Throws, naming those that cannot be.
void changeOpset(repr::Rewriter& rw, int opset);
/// As `raiseOpset`, but if it throws the module is as it was. Handles into the module become
/// invalid.
void raiseOpset(repr::NNModule& module, int opset);

}  // namespace nom::transforms
