// Running an operator on constants ahead of time, where nothing says what that will cost: a loop,
// a sequence, a result whose size depends on values.
#pragma once

#include <vector>

#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::transforms {

using NodeTest = FunctionRef<bool(repr::NodeRef)>;

/// The results of `op`, with an empty tensor for each that is a sequence.
///
/// It runs with the operators that its operands come from. Every value that it or its blocks read
/// from outside must pass `isKnown`, and every operator `mayRun`; otherwise there are no results.
/// Throws if an operator fails, or the work exceeds some thousand steps or some megabytes.
std::vector<TensorData> runOnTrial(repr::NodeRef op, int opset, NodeTest isKnown, NodeTest mayRun);

}  // namespace nom::transforms
