// Whether an operator can stand in a file of some opset, and why one is not understood there.
#include "nomnigraph/Internal/Opsets.h"

#include <algorithm>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Schemas.h"

namespace nom::repr {
namespace {

void checkUnknown(const NeuralNetOperator& op, int opset) {
  const std::span<const Schema> versions = schemasOf(op.getDef());
  if (versions.empty() || opset > newestOpsetOfSchemas()) return;
  requireOpset(op.getName(), versions.front().since, opset);
  const Schema& schema = *schemaAt(versions, opset);
  if (schema.isDeprecated)
    throw Refusal(Refusal::Cause::Opset, fmt::format("opset {} has no {}", opset, op.getName()));
}

/// The choice that a string attribute has, or null.
const Choice* choiceIn(const Attribute& attribute, const OpDef& def) {
  const auto* text = std::get_if<std::string>(&attribute.value);
  const AttributeDef* known = text ? def.findAttribute(attribute.name) : nullptr;
  if (!known) return nullptr;
  const auto found = std::ranges::find(known->choices, *text, &Choice::value);
  return found == known->choices.end() ? nullptr : &*found;
}

void checkOperandForm(const OpDef& def, const OperandDef& operand, NodeRef value, int opset) {
  if (opset >= std::max({operand.since, operand.attributeBefore, operand.requiredBefore})) return;
  const auto with = [&](const char* how) {
    return fmt::format("{} {} '{}'", def.name, how, operand.name);
  };
  if (!value || nn::isAbsent(value))
    return requireOpset(with("without"), operand.requiredBefore, opset);
  requireOpset(with("with"), operand.since, opset);
  if (!nn::getConstant(value) && !nn::isOperator(nn::getProducer(value), "Constant"))
    requireOpset(with("with a computed"), operand.attributeBefore, opset);
}

/// The first type of an operator's values that a schema does not allow, or null. Values that have
/// one variable must also agree.
const Type* typeAgainst(const Schema& schema, NodeRef op) {
  const Topology& topology = op.topology();
  std::array<std::pair<std::string_view, DType>, 8> variables;
  auto end = variables.begin();
  const auto breaks = [&](const Schema::Value& formal, const Type& type) {
    if (type.dtype() == DType::Unknown) return false;
    if (!formal.allows(type)) return true;
    if (formal.variable.empty() || end == variables.end()) return false;
    const auto bound = std::find_if(
        variables.begin(), end, [&](const auto& each) { return each.first == formal.variable; });
    if (bound == end) *end++ = {formal.variable, type.dtype()};
    return bound->second != type.dtype();
  };
  const auto scan = [&](const std::vector<Schema::Value>& formals, const auto& edges,
                        bool areResults) -> const Type* {
    for (std::size_t index = 0; const EdgeId edge : edges) {
      const Type& type =
          nn::getType(op.sibling(areResults ? topology.head(edge) : topology.tail(edge)));
      const bool isList = !formals.empty() && formals.back().count == OperandDef::Count::Variadic;
      // An operand beyond the schema's is written as an attribute.
      if (index >= formals.size() && !isList) {
        if (areResults && !type.isAbsent()) return &type;
      } else if (breaks(formals[std::min(index, formals.size() - 1)], type)) {
        return &type;
      }
      ++index;
    }
    return nullptr;
  };
  const Type* type = scan(schema.operands, topology.inEdges(op.id()), false);
  return type ? type : scan(schema.results, topology.outEdges(op.id()), true);
}

std::vector<Operand> operandsOf(NodeRef op) {
  std::vector<Operand> operands;
  for (const NodeRef value : nn::getInputs(op)) operands.push_back({&nn::getType(value)});
  return operands;
}

/// A function that cannot be expanded yet has no types that could be wrong.
std::string whyBodyBreaks(NodeRef op, int opset) {
  try {
    const NNModule body =
        expandBody(*nn::get<NeuralNetOperator>(op), operandsOf(op), op->getOutDegree(), opset);
    for (const NodeRef inner : body.opsInOrder()) {
      if (const std::string why = whyTypesBreak(inner, opset); !why.empty())
        return fmt::format("inside {}, {}", nn::getName(op), why);
    }
    return "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

void requireOpset(std::string_view what, int least, int opset) {
  if (opset >= least) return;
  throw Refusal(Refusal::Cause::Opset,
                fmt::format("{} needs opset {}, and the model has opset {}", what, least, opset));
}

void checkOpset(const NeuralNetOperator& op, std::span<const NodeRef> operands, int opset) {
  static const OpDef& kIdentity = operatorNamed("Identity");
  const OpDef& def = op.getDef();
  if (def.has(Trait::Unknown) && def.domain().empty()) return checkUnknown(op, opset);
  // Every opset has an Identity, and an output's name may depend on one.
  const bool followsOpset = def.isStandard() || (def.has(Trait::Contrib) && def.isOutdated());
  if (!followsOpset || &def == &kIdentity) return;
  requireOpset(def.name, def.since, opset);
  if (opset > def.until) {
    throw Refusal(Refusal::Cause::Opset,
                  fmt::format("{} has this meaning up to opset {}, and the model has opset {}",
                              def.name, def.until, opset));
  }
  for (const Attribute& attribute : op.getAttributes()) {
    const AttributeDef& known = *def.findAttribute(attribute.name);
    if (opset < known.since && attribute.value != known.defaultValue)
      requireOpset(fmt::format("{} with '{}'", def.name, known.name), known.since, opset);
    if (const Choice* choice = choiceIn(attribute, def); choice && opset < choice->since)
      requireOpset(fmt::format("{} with \"{}\"", def.name, choice->value), choice->since, opset);
  }
  for (std::size_t index = 0; index < def.operands.size(); ++index) {
    checkOperandForm(def, def.operands[index],
                     index < operands.size() ? operands[index] : NodeRef(), opset);
  }
}

std::string whyTypesBreak(NodeRef op, int opset) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  if (def.isFunction() && def.preserved.empty()) return whyBodyBreaks(op, opset);
  if (!def.isStandard() || opset > def.until) return "";
  const std::span<const Schema> versions = schemasOf(def);
  const Schema* schema = schemaAt(versions, opset);
  if (const Type* type = schema ? typeAgainst(*schema, op) : nullptr) {
    const auto later = std::find_if(schema, versions.data() + versions.size(),
                                    [&](const Schema& each) { return !typeAgainst(each, op); });
    const bool isSequence = type->kind() == Type::Kind::Sequence;
    const std::string what =
        fmt::format("{} with {}", def.name, isSequence ? toString(*type) : toString(type->dtype()));
    return later == versions.data() + versions.size()
               ? fmt::format("opset {} has no {}", opset, what)
               : fmt::format("{} needs opset {}, and the model has opset {}", what, later->since,
                             opset);
  }
  const int least = def.leastOpset ? def.leastOpset({data, operandsOf(op)}) : 0;
  return opset >= least
             ? ""
             : fmt::format("{} with these operands needs opset {}, and the model has opset {}",
                           def.name, least, opset);
}

std::string whyNotAtOpset(NodeRef op, int opset) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  try {
    checkOpset(data, nn::getInputs(op), opset);
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
  for (const Attribute& attribute : data.getAttributes()) {
    if (const Choice* choice = choiceIn(attribute, data.getDef());
        choice && opset > choice->until) {
      return fmt::format("opset {} dropped the {} \"{}\"", choice->until + 1, attribute.name,
                         choice->value);
    }
  }
  return whyTypesBreak(op, opset);
}

std::string nn::whyUnknown(NodeRef op, int opset) {
  const NeuralNetOperator& data = *get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  if (!def.has(Trait::Unknown)) return "";
  if (!def.preserved.empty()) return "its function is too large, or nested too deep, to expand";
  if (const OpDef* own = findOperator(def.name, opset); own && own->has(Trait::Contrib))
    return "nomnigraph lacks the meaning of " +
           whatIsUnread(*own, data.getAttributes(), getInputs(op), op->getOutDegree());
  if (!def.domain().empty()) return "nothing defines it";
  if (opset < kOldestOpset || opset > newestOpsetOfSchemas()) {
    return fmt::format("the model has opset {}, and nomnigraph knows opsets {} to {}", opset,
                       kOldestOpset, newestOpsetOfSchemas());
  }
  const Schema* schema = schemaAt(schemasOf(def), opset);
  if (!schema) return fmt::format("opset {} has no such operator", opset);
  const OpDef* known = findOperator(def.name, opset);
  if (!known) return fmt::format("nomnigraph lacks the meaning of its version {}", schema->since);
  for (const Attribute& attribute : data.getAttributes()) {
    const AttributeDef* own = known->findAttribute(attribute.name);
    if (!schema->findAttribute(attribute.name))
      return fmt::format("at opset {} it has no attribute '{}'", opset, attribute.name);
    if (!hasValue(attribute.value) || (own && own->since > opset))
      return fmt::format("nomnigraph cannot read its attribute '{}'", attribute.name);
  }
  return fmt::format("its operands and attributes do not fit its version {}", schema->since);
}

}  // namespace nom::repr
