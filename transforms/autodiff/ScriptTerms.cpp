// The recursion follows the nesting of terms, which is bounded.
#include "ScriptTerms.h"

#include <algorithm>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Script.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using rules::detail::Term;

Type typeSpelled(const std::string& type) {
  if (type == "int") return {DType::Int64, {}};
  if (type == "float") return {DType::Float64, {}};
  if (type == "bool") return {DType::Bool, {}};
  if (type == "int[]") return {DType::Int64, {Dim()}};
  return {};
}

std::string resultTypeOf(const std::string& kind, const Nodes& operands) {
  if (kind == "aten::size") return operands.size() == 1 ? "int[]" : "int";
  if (kind == "aten::numel" || kind == "aten::dim") return "int";
  if (kind == "aten::Bool") return "bool";
  const bool takesTensors = std::ranges::any_of(operands, isScriptTensor);
  if (kind == "prim::ListConstruct") return takesTensors ? "Tensor[]" : "int[]";
  return takesTensors || kind == "aten::cat" ? "Tensor" : "Scalar";
}

}  // namespace

bool isScriptTensor(NodeRef value) {
  const std::string& type = script::spelledType(value);
  return type.empty() || type == "Tensor" || (type.ends_with(')') && !type.starts_with('('));
}

NodeRef addScriptResult(Builder& e, NodeRef op, const std::string& type) {
  const NodeRef value =
      repr::detail::Editor::addResult(e, op, std::make_unique<Tensor>("", typeSpelled(type)));
  script::setSpelledType(value, type);
  return value;
}

NodeRef addScriptOp(Builder& e, std::string_view kind, const Nodes& operands,
                    const std::string& type, Attributes attributes) {
  return addScriptResult(
      e, e.begin(*script::defineScriptOperator(kind), operands, std::move(attributes)), type);
}

NodeRef addScriptZeros(Builder& e, NodeRef like) {
  const NodeRef none = addScriptOp(e, "prim::Constant", {}, "NoneType");
  return addScriptOp(e, "aten::zeros_like", {like, none, none, none, none, none});
}

NodeRef ScriptTerms::build(const Term& given) {
  const Term& term = rules::detail::chosenBy(given, bindings_);
  if (term.kind == Term::Kind::Absent) return constant({});
  if (term.kind == Term::Kind::Operator) {
    if (term.sharing == 0) return call(term);
    if (!shared_.contains(term.sharing)) shared_.emplace(term.sharing, call(term));
    return shared_.at(term.sharing);
  }
  if (term.kind == Term::Kind::Name &&
      bindings_.kindOf(term.slot) == rules::detail::SlotKind::Value)
    return copyIfConstant(e_, bindings_[term.slot].value);
  return constant(rules::detail::evaluateAttribute(term, AttributeKind::Any, bindings_));
}

NodeRef ScriptTerms::call(const Term& term) {
  const std::string& kind = term.def->name;
  if (!kind.starts_with("aten::") && !kind.starts_with("prim::"))
    throw Error("the gradient of a script's operator is written with aten:: operators, not " +
                kind);
  const Nodes operands = buildAll(term.arguments);
  Attributes attributes;
  for (const Term& each : term.attributes) {
    attributes.push_back(
        {each.label, rules::detail::evaluateAttribute(each, AttributeKind::Any, bindings_)});
  }
  return addScriptOp(e_, kind, operands, resultTypeOf(kind, operands), std::move(attributes));
}

NodeRef ScriptTerms::constant(const AttributeValue& value) {
  if (!hasValue(value)) return addScriptOp(e_, "prim::Constant", {}, "NoneType");
  const char* type = std::holds_alternative<std::int64_t>(value) ? "int"
                     : std::holds_alternative<double>(value)     ? "float"
                     : std::holds_alternative<Ints>(value)       ? "int[]"
                                                                 : "str";
  return addScriptOp(e_, "prim::Constant", {}, type, {{"value", value}});
}

NodeRef copyIfConstant(Builder& e, NodeRef value) {
  if (!nn::hasProducer(value)) return value;
  const NodeRef op = nn::getProducer(value);
  const std::string& kind = nn::getName(op);
  if (kind != "prim::Constant" && kind != "prim::ListConstruct") return value;
  Nodes operands = nn::getInputs(op);
  for (NodeRef& each : operands) each = copyIfConstant(e, each);
  const auto attributes = nn::get<NeuralNetOperator>(op)->getAttributes();
  const NodeRef copy = addScriptOp(e, kind, operands, script::spelledType(value),
                                   Attributes(attributes.begin(), attributes.end()));
  nn::get<Tensor>(copy)->setType(nn::getType(value));
  return copy;
}

Nodes ScriptTerms::buildAll(const std::vector<Term>& terms) {
  Nodes values;
  for (const Term& each : terms) {
    if (each.kind != Term::Kind::Rest) {
      values.push_back(build(each));
      continue;
    }
    for (const NodeRef value : bindings_[each.slot].values())
      values.push_back(copyIfConstant(e_, value));
  }
  return values;
}

}  // namespace nom::autodiff
