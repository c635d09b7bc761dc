#include "nomnigraph/Transformations/Patterns.h"

#include <algorithm>

#include "Macros.h"
#include "Statements.h"
#include "nomnigraph/Internal/Bindings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {
namespace {

using detail::SlotKind;
using detail::Term;
using Kind = Term::Kind;

Pattern patternOf(Term term) {
  return Access::make<Pattern>(std::make_shared<const Term>(std::move(term)));
}

std::vector<Term> termsOf(const std::vector<Pattern>& patterns) {
  std::vector<Term> terms;
  terms.reserve(patterns.size());
  for (const Pattern& each : patterns) terms.push_back(Access::term(each));
  return terms;
}

const detail::Binding& lookUp(const detail::Bindings& bindings, const Pattern& name, SlotKind kind,
                              const char* what) {
  const Term& term = Access::term(name);
  const auto found = std::ranges::find(*bindings.variables, term.text, &detail::Variable::name);
  const auto slot = static_cast<detail::Slot>(found - bindings.variables->begin());
  if (found == bindings.variables->end() || found->kind != kind || !bindings[slot].isBound) {
    fail("Match: `{}` is not {} that this match names", toString(term), what);
  }
  return bindings[slot];
}

}  // namespace

Pattern::Pattern(double value) : Pattern(patternOf({.kind = Kind::Number, .number = {value}})) {}

Pattern Pattern::integer(std::int64_t value) {
  return patternOf({.kind = Kind::Number, .number = {static_cast<double>(value), value, true}});
}

Pattern Pattern::string(std::string text) {
  return patternOf({.kind = Kind::String, .text = std::move(text)});
}

Pattern Pattern::is(const Pattern& pattern) const { return results({*this}, pattern); }

Pattern var(std::string name) { return patternOf({.kind = Kind::Name, .text = std::move(name)}); }

Pattern rest(std::string name) { return patternOf({.kind = Kind::Rest, .text = std::move(name)}); }

Pattern any() { return patternOf({.kind = Kind::Wildcard, .text = "_"}); }

Pattern about(double value) {
  return patternOf({.kind = Kind::Number, .number = {.value = value, .isApproximate = true}});
}

Pattern list(const std::vector<Pattern>& items) {
  return patternOf({.kind = Kind::List, .arguments = termsOf(items)});
}

Pattern attr(std::string name, const Pattern& value) {
  Term term = Access::term(value);
  term.label = std::move(name);
  return patternOf(std::move(term));
}

Pattern anyAttributes() { return patternOf({.kind = Kind::Absent, .isOpen = true}); }

Pattern otherAttributes(std::string name) {
  return patternOf({.kind = Kind::Others, .text = std::move(name)});
}

Pattern like(const Pattern& pattern) { return call("like", {pattern}); }

Pattern once(const Pattern& pattern) {
  Term term = Access::term(pattern);
  term.sharing = detail::newSharing();
  return patternOf(std::move(term));
}

Pattern results(const std::vector<Pattern>& names, const Pattern& pattern) {
  std::vector<Term> parts = termsOf(names);
  const auto isName = [](const Term& each) {
    return each.kind == Kind::Name || each.kind == Kind::Wildcard;
  };
  if (parts.empty() || !std::ranges::all_of(parts, isName)) {
    fail("only names, made by var(), can stand for the results of `{}`",
         toString(Access::term(pattern)));
  }
  parts.insert(parts.begin(), Access::term(pattern));
  return patternOf({.kind = Kind::Bind, .arguments = std::move(parts)});
}

Pattern call(std::string name, const std::vector<Pattern>& arguments) {
  Term term{.kind = Kind::Call, .text = std::move(name), .arguments = termsOf(arguments)};
  term.isOpen =
      std::erase_if(term.arguments, [](const Term& each) { return each.kind == Kind::Absent; }) > 0;
  const bool hasSign =
      term.text == "Add" || term.text == "Sub" || term.text == "Mul" || term.text == "Div";
  term.isInfix = term.arguments.size() == (hasSign ? 2 : 1) && (hasSign || term.text == "Neg");
  return patternOf(std::move(term));
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return patternOf({.kind = Kind::Either, .arguments = termsOf({a, b})});
}

repr::NodeRef Match::operator[](const Pattern& name) const {
  return lookUp(bindings_, name, SlotKind::Value, "a value").value;
}

std::vector<repr::NodeRef> Match::values(const Pattern& name) const {
  return lookUp(bindings_, name, SlotKind::Values, "a list of operands").values();
}

const repr::AttributeValue& Match::attribute(const Pattern& name) const {
  return lookUp(bindings_, name, SlotKind::Attribute, "an attribute").attribute;
}

const repr::OpDef& Match::operator[](const Op& name) const {
  return *lookUp(bindings_, var(name.name()), SlotKind::Operator, "an operator").def;
}

repr::Attributes Match::attributes(const Pattern& name) const {
  const detail::Binding& source =
      lookUp(bindings_, name, SlotKind::Attributes, "the other attributes");
  repr::Attributes given;
  for (const detail::Setting& each : detail::otherSettings(source.value, *source.call)) {
    if (each.isGiven && (!each.operand || repr::hasValue(each.attribute.value)))
      given.push_back(each.attribute);
  }
  return given;
}

bool Match::has(const Pattern& name) const {
  const std::vector<detail::Variable>& all = *bindings_.variables;
  const auto found = std::ranges::find(all, Access::term(name).text, &detail::Variable::name);
  return found != all.end() && bindings_[static_cast<detail::Slot>(found - all.begin())].isBound;
}

Rule& Rule::approx() {
  isApprox_ = true;
  return *this;
}

Rule& Rule::where(const Pattern& pattern) {
  wheres_.push_back(pattern);
  return *this;
}

Rule& Rule::when(Guard guard, std::string description) {
  guards_.emplace_back(std::move(guard), std::move(description));
  return *this;
}

Rule& Rule::to(std::vector<Pattern> resultPatterns) {
  results_ = std::move(resultPatterns);
  build_ = nullptr;
  return *this;
}

Rule& Rule::to(Result build) {
  results_.clear();
  build_ = std::move(build);
  return *this;
}

void RuleSet::add(const Rule& rule) {
  if (rule.roots_.empty() || (rule.results_.empty() && !rule.build_)) {
    fail("the rule '{}' needs a pattern and, through to(), a result", rule.name_);
  }
  detail::RuleDef def{.roots = termsOf(rule.roots_),
                      .results = termsOf(rule.results_),
                      .wheres = termsOf(rule.wheres_),
                      .customGuards = rule.guards_,
                      .customResult = rule.build_};
  const auto show = [](const std::vector<Term>& terms) {
    return join(terms, ", ", [](const Term& each) { return toString(each); });
  };
  std::string text = fmt::format("{}rule {}: {} => {}", rule.isApprox_ ? "approx " : "", rule.name_,
                                 show(def.roots), rule.build_ ? "<C++>" : show(def.results));
  if (!def.wheres.empty()) text += " where " + show(def.wheres);
  if (!rule.guards_.empty())
    text +=
        " if <" + join(rule.guards_, "> and <", &std::pair<Rule::Guard, std::string>::second) + ">";
  def.info = {rule.name_, "C++", std::move(text), rule.isApprox_};
  detail::addRule(*this, {std::move(def)},
                  detail::Source("", fmt::format("the rule '{}'", rule.name_)));
}

}  // namespace nom::rules
