#include "nomnigraph/Representations/Operators.h"
#include "operators/Rows.h"

#include <algorithm>

namespace nom::repr {

std::string_view OpDef::domain() const {
  const std::size_t separator = name.find("::");
  return std::string_view(name).substr(0, separator == std::string::npos ? 0 : separator);
}

std::string_view OpDef::shortName() const {
  const std::size_t separator = name.find("::");
  return std::string_view(name).substr(separator == std::string::npos ? 0 : separator + 2);
}

const AttributeDef* OpDef::findAttribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

const OperandDef* OpDef::operandAt(std::size_t index) const {
  if (index < operands.size()) return &operands[index];
  const bool isOpen = !operands.empty() && operands.back().count == OperandDef::Count::Variadic;
  return isOpen ? &operands.back() : nullptr;
}

std::optional<std::size_t> OpDef::findOperand(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &OperandDef::name);
  if (found == operands.end()) return std::nullopt;
  return static_cast<std::size_t>(found - operands.begin());
}

std::shared_ptr<const OpDef> defineOperator(OpDef def) {
  const auto shared = std::make_shared<OpDef>(std::move(def));
  shared->key = hashName(shared->name);
  shared->self = shared;
  // It may be a changed copy of one of ONNX's.
  if (!shared->domain().empty()) shared->schemaCount = 0;
  return shared;
}

std::shared_ptr<const OpDef> unknownOperator(std::string_view name) {
  OperandDef inputs("inputs");
  inputs.count = OperandDef::Count::Variadic;
  inputs.role = OperandDef::Role::Free;
  return defineOperator({.name = std::string(name),
                         .operands = {inputs},
                         .maxResults = OpDef::kAnyNumber,
                         .traits = Trait::Unknown,
                         .meta = rows::metaOfUnknown(name)});
}

}  // namespace nom::repr
