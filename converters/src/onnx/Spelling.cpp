#include "Spelling.h"

#include <algorithm>

#include "Attributes.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::onnx {
namespace {

using namespace repr;

bool isFloat(const OperandDef& operand) { return operand.asAttribute == AttributeKind::Float; }

NodeRef asOperand(Builder& builder, const OperandDef& operand, const AttributeValue& value,
                  DType shared) {
  if (std::holds_alternative<AttributeRef>(value)) {
    // The function is written back as it was, so this need not suit its opset.
    auto constant = NeuralNetOperator::create(
        operatorNamed("Constant"), {{isFloat(operand) ? "value_float" : "value_ints", value}});
    return builder.finish(repr::detail::Editor::addOperator(builder, std::move(constant), {}),
                          1)[0];
  }
  if (!isFloat(operand)) return builder.ints(std::get<Ints>(value));
  const DType dtype = operand.role == OperandDef::Role::Shared ? shared : DType::Float32;
  return builder.constant(TensorData::scalar(dtype, std::get<double>(value)));
}

/// As an attribute, a bound of Clip that is left out is the largest float32. As an operand, it is
/// no bound at all.
bool hasDefaultBounds(const OpDef& def, int opset) { return def.name == "Clip" && opset < 11; }

AttributeValue asAttribute(NodeRef op, const OperandDef& operand, NodeRef value) {
  if (const TensorData* data = nn::getConstant(value)) {
    return isFloat(operand) ? AttributeValue(data->doubleAt(0)) : data->toInts();
  }
  const NodeRef producer = nn::getProducer(value);
  if (!nn::isOperator(producer, "Constant")) {
    fail("{}: below opset {} its '{}' must be a constant", nn::describe(op),
         operand.attributeBefore, operand.name);
  }
  return nn::get<NeuralNetOperator>(producer)->getAttributes().at(0).value;
}

}  // namespace

bool toCurrentSpelling(Builder& builder, const OpDef& def, std::vector<NodeRef>& operands,
                       Attributes& attributes) {
  const auto isAttribute = [&](const OperandDef& operand) {
    return builder.module().opset < operand.attributeBefore;
  };
  const auto find = [&](const OperandDef& operand) {
    return std::ranges::find(attributes, operand.name, &Attribute::name);
  };
  const DType shared = operands.empty() ? DType::Unknown : nn::getType(operands.front()).dtype();
  for (std::size_t index = 0; index < def.operands.size(); ++index) {
    const OperandDef& operand = def.operands[index];
    if (!isAttribute(operand)) continue;
    if (index < operands.size()) return false;
    const auto given = find(operand);
    if (given == attributes.end()) continue;
    if (!fitsKind(given->value, operand.asAttribute)) return false;
    const bool needsType = isFloat(operand) && operand.role == OperandDef::Role::Shared;
    if (needsType && (!isFloating(shared) || std::holds_alternative<AttributeRef>(given->value))) {
      return false;
    }
  }
  if (hasDefaultBounds(def, builder.module().opset)) {
    if (!isFloating(shared)) return false;
    const double largest = std::numeric_limits<float>::max();
    if (find(def.operands[1]) == attributes.end()) attributes.push_back({"min", -largest});
    if (find(def.operands[2]) == attributes.end()) attributes.push_back({"max", largest});
  }
  for (std::size_t index = 0; index < def.operands.size(); ++index) {
    const OperandDef& operand = def.operands[index];
    const auto given = isAttribute(operand) ? find(operand) : attributes.end();
    if (given == attributes.end()) continue;
    while (operands.size() < index) operands.push_back(builder.absent());
    operands.push_back(asOperand(builder, operand, given->value, shared));
    attributes.erase(given);
  }
  return true;
}

Spelling spellAtOpset(NodeRef op, int opset) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  Spelling spelling{nn::getInputs(op), data.getAttributes()};
  auto& [operands, attributes] = spelling;
  if (def.has(Trait::Contrib)) return spelling;
  if (!def.isStandard()) {
    // Defaults of functions came with IR version 9, so a user's operator states them all.
    for (const AttributeDef& known : def.attributes) {
      const bool given = std::ranges::count(attributes, known.name, &Attribute::name) > 0;
      if (!given && def.preserved.empty() && hasValue(known.defaultValue)) {
        attributes.push_back({known.name, known.defaultValue});
      }
    }
    return spelling;
  }

  const bool hasSizes = operands.size() > 1 && !nn::isAbsent(operands[1]);
  if (def.findAttribute("num_outputs") && !hasSizes && !data.hasAttribute("num_outputs")) {
    attributes.push_back({"num_outputs", static_cast<std::int64_t>(op->getOutDegree())});
  }
  std::erase_if(attributes, [&](const Attribute& attribute) {
    const AttributeDef* known = def.findAttribute(attribute.name);
    return known && opset < known->since;
  });
  std::size_t kept = operands.size();
  for (std::size_t index = 0; index < std::min(operands.size(), def.operands.size()); ++index) {
    const OperandDef& operand = def.operands[index];
    if (opset >= std::max(operand.attributeBefore, operand.since)) continue;
    kept = std::min(kept, index);
    if (!nn::isAbsent(operands[index])) {
      attributes.push_back({operand.name, asAttribute(op, operand, operands[index])});
    }
  }
  operands.resize(kept);
  if (hasDefaultBounds(def, opset)) {
    const double infinity = std::numeric_limits<double>::infinity();
    for (const Attribute& open : {Attribute{"min", -infinity}, Attribute{"max", infinity}}) {
      if (std::ranges::count(attributes, open.name, &Attribute::name) == 0)
        attributes.push_back(open);
    }
  }
  return spelling;
}

}  // namespace nom::onnx
