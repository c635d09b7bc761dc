// What an ONNX opset allows.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "nomnigraph/Representations/Builder.h"

namespace nom::repr {

/// Throws a Refusal if `opset` is older than `least`.
void requireOpset(std::string_view what, int least, int opset);

/// Throws a Refusal if `opset` lacks the operator, or one of its operands or attributes. Types are
/// left open, since a module that is only run may have any.
void checkOpset(const NeuralNetOperator& op, std::span<const NodeRef> operands, int opset);

/// Why `opset` does not allow the types of an operator's operands and results, or "".
std::string whyTypesBreak(NodeRef op, int opset);

/// Why a file of `opset` cannot hold the operator, for any reason; or "".
std::string whyNotAtOpset(NodeRef op, int opset);

}  // namespace nom::repr
