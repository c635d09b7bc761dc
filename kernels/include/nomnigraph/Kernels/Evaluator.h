// The plain evaluator: one operator at a time, on one thread, with the C library's functions. It
// applies no rule and fuses nothing, so it is what every faster path is held to.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom {

/// A model's inputs by name. One that has a default may be left out.
using Feeds = std::map<std::string, TensorData, std::less<>>;

/// The outputs, in order. An operator or a type that cannot be run is refused before any work.
std::vector<TensorData> evaluate(const repr::NNModule& module, const Feeds& feeds);

/// One operator without blocks, on tensors. An operand that is left out is an empty TensorData.
std::vector<TensorData> evaluateOperator(const repr::NeuralNetOperator& op,
                                         std::span<const TensorData> operands,
                                         std::size_t resultCount = 1);

/// Why the evaluator cannot run this operator, or "" if it can.
std::string whyNotRunnable(repr::NodeRef op);

}  // namespace nom
