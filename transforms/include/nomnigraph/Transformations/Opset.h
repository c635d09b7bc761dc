// Moving a model to a newer ONNX opset.
#pragma once

#include "nomnigraph/Representations/Module.h"

namespace nom::transforms {

/// Every operator keeps its meaning, and handles into the module become invalid. Throws, naming the
/// operator or function that prevents it, and then leaves the module as it was.
void raiseOpset(repr::NNModule& module, int opset);

}  // namespace nom::transforms
