// Whether a node fits the definition of its operator.
#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {
namespace {

using Count = OperandDef::Count;
using Role = OperandDef::Role;

bool allows(OpDef::Types types, DType dtype) {
  switch (types) {
    case OpDef::Types::Any: return true;
    case OpDef::Types::Numeric: return dtype != DType::Bool;
    case OpDef::Types::Floating: return isFloating(dtype);
    case OpDef::Types::Integral: return isIntegral(dtype);
    case OpDef::Types::Bool: return dtype == DType::Bool;
  }
  return false;
}

}  // namespace

bool fitsKind(const AttributeValue& value, AttributeKind kind) {
  using enum AttributeKind;
  if (std::holds_alternative<AttributeRef>(value)) return true;
  switch (kind) {
    case Any: return true;
    case Int:
    case DType:
    case Axis: return std::holds_alternative<std::int64_t>(value);
    case Float: return std::holds_alternative<double>(value);
    case String: return std::holds_alternative<std::string>(value);
    case IntList:
    case Axes:
    case ResultAxes:
    case Permutation: return std::holds_alternative<Ints>(value);
    case FloatList: return std::holds_alternative<Floats>(value);
    case Tensor: return std::holds_alternative<TensorData>(value);
  }
  return false;
}

void checkCounts(const OpDef& def, std::size_t operands, std::size_t results) {
  if (operands > 0 && !def.operandAt(operands - 1))
    fail("{} takes at most {}, but got {}", def.name, plural(def.operands.size(), "operand"),
         operands);
  if (results > def.maxResults || (results == 0 && def.meta))
    fail("{} cannot have {}", def.name, plural(results, "result"));
}

void checkSignature(const NeuralNetOperator& op, std::span<const NodeRef> operands) {
  const OpDef& def = op.getDef();
  if (def.has(Trait::Unknown)) return;
  checkCounts(def, operands.size());
  for (std::size_t index = 0; index < std::max(def.operands.size(), operands.size()); ++index) {
    const OperandDef& operand = *def.operandAt(index);
    const bool given = index < operands.size() && !nn::isAbsent(operands[index]);
    const bool mayBeNone =
        operand.count == Count::Variadic && index >= operands.size() && def.has(Trait::Structural);
    if (!given && operand.count != Count::Optional && !mayBeNone) {
      fail("{} lacks its operand '{}'", def.name, operand.name);
    }
  }
  for (const AttributeDef& attribute : def.attributes) {
    if (attribute.required && !op.hasAttribute(attribute.name)) {
      fail("{} lacks its attribute '{}'", def.name, attribute.name);
    }
  }
  for (const Attribute& attribute : op.getAttributes()) {
    const AttributeDef* known = def.findAttribute(attribute.name);
    if (!known) fail("{} has no attribute '{}'", def.name, attribute.name);
    if (!fitsKind(attribute.value, known->kind)) {
      fail("the attribute '{}' of {} cannot be {}", attribute.name, def.name,
           toString(attribute.value));
    }
  }
}

std::string whatIsUnread(const OpDef& def, const Attributes& attributes,
                         std::span<const NodeRef> operands, std::size_t results) {
  if (!def.has(Trait::Contrib)) return "";
  if (operands.size() > def.operands.size()) return "its " + plural(operands.size(), "operand");
  if (results > def.maxResults) return "its " + plural(results, "result");
  for (std::size_t index = 0; const OperandDef& operand : def.operands) {
    const bool isGiven = index < operands.size() && !nn::isAbsent(operands[index]);
    ++index;
    if (isGiven && operand.since == kUnread) return fmt::format("its operand '{}'", operand.name);
    if (!isGiven && operand.count == Count::One)
      return fmt::format("its form without '{}'", operand.name);
  }
  for (const AttributeDef& known : def.attributes) {
    if (known.required && std::ranges::count(attributes, known.name, &Attribute::name) == 0)
      return fmt::format("its form without '{}'", known.name);
  }
  for (const Attribute& given : attributes) {
    const AttributeDef* known = def.findAttribute(given.name);
    if (!known || !hasValue(given.value) || !fitsKind(given.value, known->kind) ||
        (known->since == kUnread && given.value != known->defaultValue))
      return fmt::format("its {}={}", given.name, toString(given.value));
  }
  return "";
}

void checkElementTypes(const OpDef& def, std::span<const Operand> operands) {
  if (def.has(Trait::Unknown | Trait::Structural)) return;
  checkCounts(def, operands.size());
  DType shared = DType::Unknown;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const OperandDef& operand = *def.operandAt(index);
    const Type& type = *operands[index].type;
    const DType dtype = type.dtype();
    if (dtype == DType::Unknown || operand.role == Role::Free) continue;
    bool fits = type.kind() != Type::Kind::Sequence;
    if (operand.role == Role::Index) fits = fits && isIntegral(dtype);
    if (operand.role == Role::Condition) fits = fits && dtype == DType::Bool;
    if (operand.role == Role::Shared) {
      fits = fits && (!isComputable(dtype) || allows(def.types, dtype));
      if (shared != DType::Unknown && shared != dtype) {
        fail("its operands must have one type, but are {} and {}", toString(shared),
             toString(dtype));
      }
      shared = dtype;
    }
    if (!fits) fail("its operand '{}' cannot be {}", operand.name, toString(type));
  }
}

}  // namespace nom::repr
