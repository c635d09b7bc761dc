#include "nomnigraph/Internal/Forwarding.h"

#include <algorithm>

#include "nomnigraph/Internal/Expression.h"

namespace nom::rules::detail {

using namespace repr;

namespace {

bool isAllOf(const AttributeValue& value, std::optional<std::int64_t> element) {
  const auto* list = std::get_if<Ints>(&value);
  return list && element && std::ranges::count(*list, *element) == std::ssize(*list);
}

bool areEqual(const Setting& a, const Setting& b) {
  if (hasValue(a.attribute.value) && hasValue(b.attribute.value))
    return a.attribute.value == b.attribute.value;
  return (a.isDefault && b.isDefault) || (a.operand && a.operand == b.operand);
}

}  // namespace

std::optional<Term> callOf(const OpDef& def, const Term& anyOperator) {
  if (!def.blocks.empty()) return std::nullopt;
  Term call = anyOperator;
  call.kind = Term::Kind::Operator;
  call.text = def.name;
  call.def = &def;
  call.defOwner = def.self.lock();
  const bool hasList = std::ranges::count(call.arguments, Term::Kind::Rest, &Term::kind) > 0;
  for (Term& each : std::exchange(call.attributes, {})) {
    if (def.has(Trait::Unknown) || def.findAttribute(each.label)) {
      call.attributes.push_back(std::move(each));
      continue;
    }
    const std::optional<std::size_t> index = def.findOperand(each.label);
    if (!index || hasList || *index < anyOperator.arguments.size() ||
        def.operands[*index].asAttribute == AttributeKind::Any)
      return std::nullopt;
    call.arguments.resize(std::max(call.arguments.size(), *index + 1),
                          {.kind = Term::Kind::Absent});
    call.arguments[*index] = std::move(each);
  }
  return call;
}

std::vector<Setting> otherSettings(NodeRef op, const Term& call) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  std::vector<Setting> settings;
  for (const Attribute& given : data.getAttributes()) {
    const AttributeDef* known = def.findAttribute(given.name);
    const bool isDefault =
        known && hasValue(given.value) &&
        (given.value == known->defaultValue || isAllOf(given.value, known->defaultElement));
    settings.push_back({given, nullptr, true, isDefault, known && known->isRedundant});
  }
  for (const AttributeDef& known : def.attributes) {
    if (std::ranges::count(data.getAttributes(), known.name, &Attribute::name) == 0)
      settings.push_back(
          {{known.name, known.defaultValue}, nullptr, false, true, known.isRedundant});
  }
  std::erase_if(settings, [&](const Setting& each) {
    return std::ranges::count(call.attributes, each.attribute.name, &Term::label) > 0;
  });
  if (std::ranges::count(call.arguments, Term::Kind::Rest, &Term::kind) > 0) return settings;
  for (std::size_t index = 0; index < def.operands.size(); ++index) {
    const OperandDef& known = def.operands[index];
    const NodeRef operand = nn::getInput(op, index);
    const bool isMentioned =
        index < call.arguments.size() && call.arguments[index].kind != Term::Kind::Absent;
    if (known.asAttribute == AttributeKind::Any || isMentioned || !operand || nn::isAbsent(operand))
      continue;
    const TensorData* constant = nn::getConstant(operand);
    const AttributeValue value = constant ? attributeFrom(*constant) : AttributeValue();
    settings.push_back({{known.name, value}, operand, true, isAllOf(value, known.defaultElement)});
  }
  return settings;
}

std::string differingSetting(const std::vector<Setting>& a, const std::vector<Setting>& b) {
  for (const auto& [own, others] : {std::pair{&a, &b}, {&b, &a}}) {
    for (const Setting& each : *own) {
      const auto other = std::ranges::find_if(
          *others, [&](const Setting& s) { return s.attribute.name == each.attribute.name; });
      if (!each.isRedundant && !(other == others->end() ? each.isDefault : areEqual(each, *other)))
        return each.attribute.name;
    }
  }
  return "";
}

}  // namespace nom::rules::detail
