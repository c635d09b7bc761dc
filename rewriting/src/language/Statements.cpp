#include "Statements.h"

#include <algorithm>

#include "Macros.h"
#include "Resolver.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;

bool anyTerm(const Term& term, FunctionRef<bool(const Term&)> test) {
  // What `like` names is found from its result, and anchors nothing.
  if (term.kind == Kind::Call && term.text == "like") return test(term);
  const auto within = [&](const Term& each) { return anyTerm(each, test); };
  return test(term) || std::ranges::any_of(term.arguments, within) ||
         std::ranges::any_of(term.attributes, within);
}

/// How many operators deep a match can reach.
int depthOf(const Term& term) {
  int deepest = 0;
  for (const Term& each : term.arguments) deepest = std::max(deepest, depthOf(each));
  if (term.kind == Kind::Chain) return deepest + static_cast<int>(term.arguments.size()) - 1;
  return deepest + (term.kind == Kind::Operator || term.kind == Kind::AnyOperator ? 1 : 0);
}

/// Resolves the further roots and `where` patterns, each once it shares a value with those before.
void resolveSides(RuleDef& rule, Resolver& resolver) {
  std::vector<Side> waiting;
  for (const Term& each : rule.wheres) waiting.push_back({each});
  for (std::size_t root = 1; root < rule.roots.size(); ++root)
    waiting.push_back({rule.roots[root], true, root});
  const auto isBoundValue = [&](const Term& term) {
    return term.kind == Kind::Name && std::ranges::any_of(resolver.bound(), [&](Slot slot) {
             return rule.variables[slot].name == term.text &&
                    rule.variables[slot].kind == SlotKind::Value;
           });
  };
  while (!waiting.empty()) {
    const auto next = std::ranges::find_if(
        waiting, [&](const Side& side) { return anyTerm(side.term, isBoundValue); });
    if (next == waiting.end()) {
      resolver.failAt(waiting.front().term,
                      "this pattern shares no value with the first; name one in both");
    }
    resolver.topPattern(next->term, rule.info.isApprox, !next->isRoot);
    (next->isRoot ? rule.roots[next->root] : rule.wheres.emplace_back()) = next->term;
    rule.sides.push_back(std::move(*next));
    waiting.erase(next);
  }
}

void resolveGuard(std::vector<Term>& guard, Resolver& resolver) {
  for (Term& each : guard) {
    resolver.expression(each);
    const Function* function = each.kind == Kind::Function ? functionNamed(each.text) : nullptr;
    const bool isTruth = function && (function->isComparison || each.text.starts_with("is_") ||
                                      each.text.starts_with("has") || each.text == "and" ||
                                      each.text == "or" || each.text == "not");
    if (!isTruth)
      resolver.failAt(each, "a guard is true or false, as in `rank(x) == 2` or `is_const(w)`");
  }
}

template <typename Statement>
void refuseSecond(const std::vector<std::shared_ptr<const Statement>>& earlier,
                  const std::string& name, const Source& source, std::size_t offset) {
  for (const auto& each : earlier) {
    if (each->info.name == name)
      source.failAt(offset, fmt::format("'{}' is defined already, at {}", name, each->info.place));
  }
}

AttributeDef attributeParameter(Term& parameter, const Resolver& resolver) {
  const auto isNumber = [](const Term& each) { return each.kind == Kind::Number; };
  const bool isLiteral =
      isNumber(parameter) || parameter.kind == Kind::String ||
      (parameter.kind == Kind::List && std::ranges::all_of(parameter.arguments, isNumber));
  if (!isLiteral)
    resolver.failAt(parameter, "a default is a number, a string or a list of numbers");
  const std::vector<Variable> none;
  AttributeDef attribute{parameter.label, AttributeKind::String,
                         evaluateAttribute(parameter, AttributeKind::Any, Bindings(none))};
  const AttributeValue& value = attribute.defaultValue;
  if (std::holds_alternative<std::int64_t>(value)) attribute.kind = AttributeKind::Int;
  if (std::holds_alternative<Ints>(value)) attribute.kind = AttributeKind::IntList;
  if (std::holds_alternative<Floats>(value)) attribute.kind = AttributeKind::FloatList;
  if (std::holds_alternative<double>(value)) attribute.kind = AttributeKind::Float;
  return attribute;
}

/// Operators that each use the one before twice grow exponentially.
void measure(Body& body, const Term& term, const Resolver& resolver) {
  constexpr std::size_t kMostOperators = 10'000, kDeepestCalls = 32;
  for (const Term& each : term.arguments) measure(body, each, resolver);
  if (!term.def) return;
  const Body* called = term.def->body.target<Body>();
  body.operatorCount += called ? called->operatorCount + 1 : 1;
  if (called) body.callDepth = std::max(body.callDepth, called->callDepth + 1);
  if (body.callDepth > kDeepestCalls) {
    resolver.failAt(term,
                    fmt::format("`op` statements use each other more than {} deep", kDeepestCalls));
  }
  if (body.operatorCount > kMostOperators) {
    resolver.failAt(
        term, fmt::format("written out, this `op` has more than {} operators", kMostOperators));
  }
}

}  // namespace

std::vector<NodeRef> Body::operator()(const BodyCall& call) const {
  Bindings bindings(variables);
  for (Slot slot = 0; slot < variables.size(); ++slot) {
    if (variables[slot].kind == SlotKind::Value) {
      bindings[slot].value = call.operands[slot];
    } else {
      bindings[slot].attribute = call.op.getAttribute(variables[slot].name);
    }
  }
  return instantiate(results, bindings, call.builder,
                     std::vector(results.size(), call.operands.front()));
}

void addPattern(RuleSet& set, ParsedPattern parsed, const Source& source) {
  const Term& head = parsed.head;
  refuseSecond(Access::patterns(set), head.text, source, head.offset);
  if (set.registry().find(head.text) || functionNamed(head.text) || head.text == "like" ||
      head.text.find_first_of(":$") != std::string::npos)
    source.failAt(
        head.offset,
        fmt::format("'{}' is the name of an operator or a function; give the pattern another",
                    head.text));
  NamedPattern pattern{parsed.info, {}, std::move(parsed.body)};
  expandPatterns(pattern.body, set, source);
  for (const Term& parameter : head.arguments) {
    if (parameter.kind != Kind::Name || !parameter.label.empty() ||
        std::ranges::count(pattern.parameters, parameter.text) > 0)
      source.failAt(parameter.offset,
                    "the parameters of a pattern are different names, as in (a, b)");
    bool isUsed = false;
    forEachTerm(pattern.body, [&](const Term& each) {
      isUsed = isUsed || (each.kind == Kind::Name && each.text == parameter.text);
    });
    if (!isUsed) source.failAt(parameter.offset, fmt::format("'{}' is never used", parameter.text));
    pattern.parameters.push_back(parameter.text);
  }
  // Its mistakes are reported here, and not where it is used.
  std::vector<Variable> variables;
  Term trial = pattern.body;
  Resolver(source, set, variables).pattern(trial, true);
  Access::patterns(set).push_back(std::make_shared<NamedPattern>(std::move(pattern)));
}

void addRule(RuleSet& set, ParsedRule parsed, const Source& source) {
  const auto rule = std::make_shared<RuleDef>(std::move(parsed.rule));
  refuseSecond(Access::rules(set), rule->info.name, source, parsed.offset);
  Resolver resolver(source, set, rule->variables);
  for (auto* terms : {&rule->roots, &rule->wheres}) {
    for (Term& each : *terms) {
      expandPatterns(each, set, source);
      forEachTerm(each, [&](const Term& part) {
        rule->isByMeaning |= part.kind == Kind::Call && part.text == "like";
      });
    }
  }
  resolver.topPattern(rule->roots.front(), rule->info.isApprox, false);
  const auto unresolved = static_cast<std::ptrdiff_t>(rule->wheres.size());
  resolveSides(*rule, resolver);
  rule->wheres.erase(rule->wheres.begin(), rule->wheres.begin() + unresolved);
  for (const auto* terms : {&rule->results, &rule->guard}) {
    for (const Term& each : *terms) resolver.noteOptional(each);
  }
  for (Term& each : rule->results) resolver.result(each);
  resolveGuard(rule->guard, resolver);

  const std::vector<Term>& results = rule->results;
  const bool oneForAll = results.size() == 1 && results[0].kind == Kind::Operator &&
                         results[0].def->maxResults >= rule->roots.size();
  if (!rule->customResult && results.size() != rule->roots.size() && !oneForAll) {
    resolver.failAt(results.back(), fmt::format("the pattern has {}, but there are {}",
                                                plural(rule->roots.size(), "root"),
                                                plural(results.size(), "result")));
  }
  const auto countsUses = [](const Term& each) {
    return each.kind == Kind::Function && (each.text == "uses" || each.text == "has_equal_halves");
  };
  rule->depth = depthOf(rule->roots.front());
  rule->isLocal = rule->sides.empty() && !rule->isByMeaning && rule->customGuards.empty() &&
                  !rule->customResult &&
                  (rule->guard.empty() || !anyTerm(rule->guard.front(), countsUses));
  Access::rules(set).push_back(rule);
}

void addAllowance(RuleSet& set, const RuleDef& parsed, const Source& source) {
  for (Term root : parsed.roots) {
    const auto allowance = std::make_shared<Allowance>(
        Allowance{.rule = {.info = parsed.info, .guard = parsed.guard}});
    RuleDef& rule = allowance->rule;
    Resolver resolver(source, set, rule.variables);
    Access::allowances(set).push_back(allowance);
    if (root.kind == Kind::Name) {
      allowance->names.push_back(resolver.operatorName(root));
      if (rule.guard.empty()) continue;
      resolver.failAt(
          root,
          fmt::format(
              "a guard needs names for the operands, as in `allow {}(x, ...) if rank(x) == 4`",
              root.text));
    }
    expandPatterns(root, set, source);
    // Here `...` also stands for the operands that are not named.
    const auto isPositional = [](const Term& each) {
      return each.label.empty() && each.kind != Kind::Others;
    };
    const OpDef* def = set.registry().find(root.text);
    const auto namesOperand = [&](const Term& each) {
      return each.kind == Kind::Rest || (def && def->findOperand(each.label));
    };
    if (root.isOpen && std::ranges::none_of(root.arguments, namesOperand))
      root.arguments.insert(std::ranges::find_if_not(root.arguments, isPositional),
                            {.kind = Kind::Rest, .text = "_"});
    resolver.topPattern(rule.roots.emplace_back(std::move(root)), false, false);
    for (const Term& each : rule.guard) resolver.noteOptional(each);
    resolveGuard(rule.guard, resolver);
  }
}

void addDefinition(RuleSet& set, ParsedDefinition parsed, const Source& source) {
  Term& head = parsed.head;
  refuseSecond(Access::definitions(set), head.text, source, head.offset);
  Body body{.results = std::move(parsed.results)};
  Resolver resolver(source, set, body.variables);
  resolver.forbidFunctions();
  OpDef def{.name = head.text, .maxResults = body.results.size(), .isBodyGeneric = true};
  if (def.domain().empty() || def.domain() == "onnx" || def.domain() == "ai.onnx" ||
      def.domain() == "prim") {
    resolver.failAt(head, fmt::format("your operator needs a domain of your own, as in acme::{}",
                                      def.shortName()));
  }
  for (Term& parameter : head.arguments) {
    const bool isOperand = parameter.label.empty();
    if (isOperand && (parameter.kind != Kind::Name || !def.attributes.empty())) {
      resolver.failAt(parameter,
                      "parameters are names for the operands, and then attributes with defaults, "
                      "as in (x, beta=1.0)");
    }
    Term name{.kind = Kind::Name,
              .text = isOperand ? parameter.text : parameter.label,
              .offset = parameter.offset};
    if (std::ranges::count(body.variables, name.text, &Variable::name) > 0) {
      resolver.failAt(name, fmt::format("'{}' is a parameter already", name.text));
    }
    resolver.declare(name, isOperand ? SlotKind::Value : SlotKind::Attribute);
    if (isOperand) {
      def.operands.emplace_back(name.text.c_str()).role = OperandDef::Role::Free;
    } else {
      def.attributes.push_back(attributeParameter(parameter, resolver));
    }
  }
  if (def.operands.empty() || head.isOpen)
    resolver.failAt(head, "an operator needs a fixed list of operands, and at least one");
  for (Term& each : body.results) {
    resolver.result(each);
    measure(body, each, resolver);
    const auto isItself = [&](const Term& term) { return term.def && term.def->name == def.name; };
    const auto isOpaque = [](const Term& term) {
      return term.def && term.def->has(Trait::Random | Trait::Unknown);
    };
    if (anyTerm(each, isItself))
      resolver.failAt(each, fmt::format("{} cannot be defined by itself", def.name));
    if (anyTerm(each, isOpaque)) def.traits = Trait::Random;
  }
  def.body = std::move(body);
  if (const OpDef* known = set.registry().find(def.name); known && !known->has(Trait::Contrib))
    resolver.failAt(head, fmt::format("the program has an operator {} already", def.name));
  const OpDef& added = Access::registry(set).add(std::move(def));
  Access::definitions(set).push_back(
      std::make_shared<Definition>(Definition{parsed.info, added.self.lock()}));
}

void addGradient(RuleSet& set, Gradient parsed, const Source& source) {
  const auto gradient = std::make_shared<Gradient>(std::move(parsed));
  refuseSecond(Access::gradients(set), gradient->info.name, source, gradient->pattern.offset);
  std::vector<Variable>& variables = gradient->rule.variables;
  Resolver resolver(source, set, variables);
  Term& call = gradient->pattern.arguments.front();
  expandPatterns(call, set, source);
  resolver.topPattern(call, false, false);
  if (std::ranges::count(variables, SlotKind::Operator, &Variable::kind) > 0)
    resolver.failAt(call, "a `grad` statement names its operators");
  gradient->rule.info = gradient->info;
  gradient->rule.roots = {call};
  gradient->isNested = depthOf(call) > 1;
  for (Slot slot = 0; slot < variables.size(); ++slot) {
    const auto namesInner = [&](const Term& term) {
      return term.kind == Kind::Bind && term.arguments[1].text == variables[slot].name;
    };
    if (variables[slot].kind < SlotKind::Attribute && !anyTerm(call, namesInner))
      gradient->operands.push_back(slot);
  }

  const std::span results = std::span(gradient->pattern.arguments).subspan(1);
  if (gradient->cotangents.size() != results.size() ||
      (results[0].kind == Kind::Rest) != (gradient->cotangents[0].kind == Kind::Rest)) {
    resolver.failAt(gradient->cotangents.back(),
                    results[0].kind == Kind::Rest
                        ? "a list of results has a list of gradients, as in `given dys...`"
                        : fmt::format("'given' names one gradient for each of {}",
                                      plural(results.size(), "result")));
  }
  for (const std::span<Term> names : {results, std::span(gradient->cotangents)}) {
    for (Term& name : names) {
      if (std::ranges::count(variables, name.text, &Variable::name) > 0)
        resolver.failAt(name, fmt::format("'{}' names something else already", name.text));
      resolver.declare(name, name.kind == Kind::Rest ? SlotKind::Values : SlotKind::Value);
    }
  }
  for (Term& entry : gradient->entries) {
    const auto isThis = [&](Slot slot) { return variables[slot].name == entry.label; };
    if (std::ranges::none_of(gradient->operands, isThis))
      resolver.failAt(entry, fmt::format("'{}' is no operand of the operator", entry.label));
    if (std::ranges::count(gradient->entries, entry.label, &Term::label) > 1)
      resolver.failAt(entry, fmt::format("'{}' has more than one entry", entry.label));
    resolver.result(entry);
  }
  resolveGuard(gradient->guard, resolver);
  Access::gradients(set).push_back(gradient);
}

}  // namespace nom::rules::detail
