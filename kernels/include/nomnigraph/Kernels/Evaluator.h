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

/// Whether a back end runs the operator as it is, without its body. For CUDA that includes the
/// built-in operators which are left to the CPU.
bool hasKernel(const repr::OpDef& def, Device device = Device::Cpu);

/// Why this operator cannot be run, by a kernel or by its body; or "" if it can.
std::string whyNotRunnable(repr::NodeRef op, Device device = Device::Cpu);

}  // namespace nom
