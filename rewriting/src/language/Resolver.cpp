#include "Resolver.h"

#include <algorithm>
#include <set>

#include "meaning/Meaning.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Helpers.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;
using repr::AttributeKind;
using repr::OpDef;
using repr::OperandDef;

constexpr std::size_t kLongestChain = 6;

std::string_view wordsFor(SlotKind kind) {
  switch (kind) {
    case SlotKind::Value: return "a value";
    case SlotKind::Values: return "a list of operands (written with '...')";
    case SlotKind::Attributes: return "the other attributes (written with '**')";
    case SlotKind::Operator: return "an operator";
    default: return "an attribute";
  }
}

void collectChain(const Term& term, const Term& top, std::vector<Term>& terms) {
  const bool continues =
      term.kind == Kind::Call && term.text == top.text && term.arguments.size() == 2 &&
      (&term == &top || term.sharing == 0) &&
      std::ranges::all_of(term.arguments, [](const Term& each) {
        return each.label.empty() && each.kind != Kind::Rest && each.kind != Kind::Others;
      });
  if (!continues) return terms.push_back(term);
  for (const Term& each : term.arguments) collectChain(each, top, terms);
}

std::vector<std::string> labelsOf(const OpDef& def) {
  std::vector<std::string> labels;
  for (const auto& attribute : def.attributes) labels.push_back(attribute.name);
  for (const OperandDef& operand : def.operands) {
    if (operand.asAttribute != AttributeKind::Any) labels.push_back(operand.name);
  }
  return labels;
}

bool isList(AttributeKind kind) {
  using enum AttributeKind;
  return kind == IntList || kind == FloatList || kind == Axes || kind == ResultAxes ||
         kind == Permutation;
}

}  // namespace

AttributeKind kindOfLabel(const OpDef& def, const Term& argument) {
  if (const auto* attribute = def.findAttribute(argument.label)) return attribute->kind;
  const std::optional<std::size_t> operand = def.findOperand(argument.label);
  return operand ? def.operands[*operand].asAttribute : AttributeKind::Any;
}

void Resolver::declare(Term& name, SlotKind kind) {
  if (name.text == "_") return;
  if (name.text.find("::") != std::string::npos || repr::findOperator(name.text)) {
    failAt(name, fmt::format("{0} is an operator, and needs its operands: {0}(x)", name.text));
  }
  if (name.text.starts_with('$') && kind != SlotKind::Operator)
    failAt(name,
           fmt::format("{0} stands for an operator, and needs its operands: {0}(x)", name.text));
  auto found = std::ranges::find(variables_, name.text, &Variable::name);
  if (found == variables_.end()) found = variables_.insert(found, {name.text, kind});
  if (found->kind != kind) {
    failAt(name, fmt::format("'{}' is {} here, but {} before; give one another name", name.text,
                             wordsFor(kind), wordsFor(found->kind)));
  }
  name.slot = static_cast<Slot>(found - variables_.begin());
  bound_.insert(name.slot);
}

void Resolver::noteOptional(const Term& term) {
  forEachTerm(term, [&](const Term& each) {
    const Function* function = each.kind == Kind::Call ? functionNamed(each.text) : nullptr;
    if (!function || function->takes != Function::Takes::Optional || each.arguments.empty()) return;
    const auto found = std::ranges::find(variables_, each.arguments[0].text, &Variable::name);
    if (found != variables_.end()) found->isOptional = true;
  });
}

void Resolver::use(Term& name, std::optional<SlotKind> kind) {
  const auto found = std::ranges::find(variables_, name.text, &Variable::name);
  if (found == variables_.end()) {
    std::vector<std::string> names;
    names.reserve(variables_.size());
    for (const Variable& variable : variables_) {
      if (!isHidden(variable.name)) names.push_back(variable.name);
    }
    const std::string hint = didYouMean(name.text, names);
    failAt(name,
           fmt::format(
               "'{}' is not named in the {}{}", name.text, mayCompute_ ? "pattern" : "parameters",
               hint.empty() && !names.empty() ? "; there are: " + join(names, ", ") : hint));
  }
  name.slot = static_cast<Slot>(found - variables_.begin());
  if (!bound_.contains(name.slot) && !found->isOptional)
    failAt(name,
           fmt::format("'{0}' is not named on every side of a '|'; ask with has({0})", name.text));
  if (kind ? found->kind != *kind
           : (found->kind == SlotKind::Values) != (name.kind == Kind::Rest) ||
                 found->kind == SlotKind::Attributes) {
    failAt(name, fmt::format("'{}' is {}", name.text, wordsFor(found->kind)));
  }
}

void Resolver::findOperator(Term& call) const {
  call.kind = Kind::Operator;
  std::vector<std::string> names;
  for (const auto& def : known_.registry().operators()) {
    if (def->shortName() == call.text) names.push_back(def->name);
  }
  if (call.text.starts_with(fmt::format("{}::", autodiff::kHelperDomain))) {
    if (!mayCompute_) failAt(call, "an `op` is saved as an ONNX function, which has no helpers");
    call.def = autodiff::helpers().find(call.text);
    if (call.def) return;
    names.clear();
    for (const auto& helper : autodiff::helpers().operators()) names.push_back(helper->name);
    failAt(call, fmt::format("there is no helper {}{}", call.text, didYouMean(call.text, names)));
  }
  const bool saysStandard = call.text.starts_with("onnx::");
  const std::string plain = saysStandard ? call.text.substr(6) : call.text;
  call.def = known_.registry().find(plain);
  if (call.def) call.defOwner = call.def->self.lock();
  if (call.def && !call.def->blocks.empty()) {
    failAt(call, fmt::format("a rule cannot hold {}, which has blocks; rules do match inside them",
                             plain));
  }
  if (call.def) return;
  if (call.text.find("::") != std::string::npos) {
    call.defOwner = repr::unknownOperator(plain);
    call.def = call.defOwner.get();
    return;
  }
  if (!names.empty())
    failAt(call, fmt::format("an operator's name includes its domain: write {}", names.front()));
  if (functionNamed(call.text))
    failAt(call, fmt::format("{} belongs in a guard, after 'if'", call.text));
  if (call.text == "like" ||
      std::ranges::count(Access::patterns(known_), call.text,
                         [](const auto& each) { return each->info.name; }) > 0)
    failAt(call, fmt::format("{}(...) belongs in a pattern, before '=>'", call.text));
  for (const auto& def : repr::Registry::standard().operators()) names.push_back(def->name);
  for (const auto& each : Access::patterns(known_)) names.push_back(each->info.name);
  const std::string hint = didYouMean(call.text, names);
  failAt(call,
         fmt::format(
             "there is no operator '{}'{}", call.text,
             hint.empty()
                 ? fmt::format("; write onnx::{0} for a standard operator that is not built in, "
                               "or my.domain::{0} for your own",
                               call.text)
                 : hint));
}

std::string Resolver::operatorName(const Term& name) const {
  // Also one with blocks, or one that only older opsets have.
  for (int opset = repr::kOldestOpset; opset <= repr::kNewestOpset; ++opset) {
    if (repr::findOperator(name.text, opset)) return name.text;
  }
  Term call = name;
  findOperator(call);
  return call.def->name;
}

void Resolver::takeOthers(Term& call, bool isPattern) {
  if (call.isOpen && !isPattern)
    failAt(call,
           "'...' accepts any attributes in a pattern; a result must state its own, or pass on "
           "those of `**a`");
  const auto found = std::ranges::find(call.arguments, Kind::Others, &Term::kind);
  if (found == call.arguments.end()) return;
  Term& others = call.others.emplace_back(*found);
  call.arguments.erase(found);
  if (call.isOpen || others.text == "_" ||
      std::ranges::count(call.arguments, Kind::Others, &Term::kind) > 0)
    failAt(others, "an operator takes either '...' or one name with '**'");
  isPattern ? declare(others, SlotKind::Attributes) : use(others, SlotKind::Attributes);
  call.isOpen = isPattern;
}

void Resolver::anyOperator(Term& call, bool isPattern) {
  call.kind = Kind::AnyOperator;
  isPattern ? declare(call, SlotKind::Operator) : use(call, SlotKind::Operator);
  for (Term& each : std::exchange(call.arguments, {})) {
    if (each.label.empty() && !call.attributes.empty())
      failAt(each, "operands come before attributes");
    if (std::ranges::count(call.attributes, each.label, &Term::label) > 0)
      failAt(each, fmt::format("'{}' is given twice", each.label));
    (each.label.empty() ? call.arguments : call.attributes).push_back(std::move(each));
  }
}

void Resolver::arrange(Term& call, bool isPattern) const {
  const OpDef& def = *call.def;
  std::vector<Term> operands;
  std::set<std::string> seen;
  for (Term& argument : call.arguments) {
    if (argument.label.empty()) {
      if (!seen.empty()) failAt(argument, "operands come before attributes");
      operands.push_back(std::move(argument));
      continue;
    }
    if (!seen.insert(argument.label).second)
      failAt(argument, fmt::format("'{}' is given twice", argument.label));
    if (def.has(repr::Trait::Unknown) || def.findAttribute(argument.label)) {
      call.attributes.push_back(std::move(argument));
      continue;
    }
    const std::optional<std::size_t> index = def.findOperand(argument.label);
    if (!index || def.operands[*index].asAttribute == AttributeKind::Any) {
      const std::vector<std::string> labels = labelsOf(def);
      const std::string hint = didYouMean(argument.label, labels);
      failAt(argument, fmt::format("{} has no attribute '{}'{}", def.name, argument.label,
                                   !hint.empty()    ? hint
                                   : labels.empty() ? ", nor any other"
                                                    : "; it has: " + join(labels, ", ")));
    }
    if (std::ranges::count(operands, Kind::Rest, &Term::kind) > 0) {
      failAt(argument, fmt::format("'{}' is an operand, which a list with '...' covers already",
                                   argument.label));
    }
    operands.resize(std::max(operands.size(), *index + 1), {.kind = Kind::Absent});
    if (operands[*index].kind != Kind::Absent)
      failAt(argument, fmt::format("'{}' is given twice", argument.label));
    operands[*index] = std::move(argument);
  }
  call.arguments = std::move(operands);

  checkOperandCount(call);
  for (const auto& attribute : def.attributes) {
    if (!attribute.required || call.isOpen || !call.others.empty() || seen.contains(attribute.name))
      continue;
    failAt(call, fmt::format(
                     "{0} always has the attribute '{1}'; write {1}={2}", def.name, attribute.name,
                     isPattern ? "some_name, or end with '...' to accept any" : "and its value"));
  }
}

void Resolver::checkOperandCount(const Term& call) const {
  const OpDef& def = *call.def;
  const std::vector<Term>& given = call.arguments;
  if (def.has(repr::Trait::Unknown) || std::ranges::count(given, Kind::Rest, &Term::kind) > 0)
    return;
  const std::string signature =
      fmt::format("{}({})", def.name, join(def.operands, ", ", &OperandDef::name));
  if (!given.empty() && !def.operandAt(given.size() - 1)) {
    failAt(given[def.operands.size()], fmt::format("too many operands for {}", signature));
  }
  for (std::size_t index = 0; const OperandDef& operand : def.operands) {
    const bool isGiven = index < given.size() && given[index].kind != Kind::Absent;
    const bool isCovered =
        (call.isOpen || !call.others.empty()) && operand.asAttribute != AttributeKind::Any;
    if (!isGiven && !isCovered && operand.count != OperandDef::Count::Optional) {
      failAt(call, fmt::format("the operand '{}' of {} is missing", operand.name, signature));
    }
    ++index;
  }
}

void Resolver::checkLiteral(Term& term, AttributeKind kind) const {
  using enum AttributeKind;
  if (term.kind == Kind::Name && kind == DType) {
    const std::optional<nom::DType> dtype = parseDType(term.text);
    if (!dtype) return;
    term.kind = Kind::Number;
    term.number = {static_cast<double>(*dtype), static_cast<std::int64_t>(*dtype), true};
  }
  if (kind == Any ||
      (term.kind != Kind::Number && term.kind != Kind::String && term.kind != Kind::List))
    return;
  const bool takesFloats = kind == Float || kind == FloatList || kind == Tensor;
  const auto fits = [&](const Term& each) {
    return each.kind == Kind::Number && (takesFloats || each.number.isInteger);
  };
  if (kind == String) {
    if (term.kind != Kind::String) failAt(term, "this attribute is a string, in quotes");
  } else if (isList(kind)) {
    if (term.kind != Kind::List)
      failAt(term, fmt::format("this attribute is a list: write [{}]", toString(term)));
    for (const Term& each : term.arguments) {
      if (each.kind == Kind::Number && !fits(each)) failAt(each, "this attribute holds integers");
    }
  } else if (!fits(term)) {
    failAt(term, takesFloats ? "this attribute is one number" : "this attribute is one integer");
  }
}

void Resolver::alternatives(Term& term, FunctionRef<void(Term&)> resolve) {
  const std::set<Slot> before = bound_;
  std::optional<std::set<Slot>> common;
  for (Term& alternative : term.arguments) {
    bound_ = before;
    resolve(alternative);
    if (common) std::erase_if(bound_, [&](Slot slot) { return !common->contains(slot); });
    common = bound_;
  }
}

void Resolver::topPattern(Term& term, bool regroups, bool mayNameSeveral) {
  if (term.kind == Kind::Either) {
    return alternatives(term, [&](Term& each) { topPattern(each, regroups, mayNameSeveral); });
  }
  if (term.kind == Kind::Bind) {
    if (term.arguments.size() > 2 && !mayNameSeveral)
      failAt(term, "several results are named after 'where'");
    for (Term& name : std::span(term.arguments).subspan(1)) declare(name, SlotKind::Value);
    return topPattern(term.arguments[0], regroups, false);
  }
  if (term.kind != Kind::Call)
    failAt(term, "a pattern starts with an operator, as in Neg(x) or x + y");
  pattern(term, regroups);
}

void Resolver::pattern(Term& term, bool regroups) {
  const bool hasParts =
      term.kind == Kind::Call || term.kind == Kind::Either || term.kind == Kind::Bind;
  if (const std::size_t mark = std::exchange(term.sharing, 0); mark != 0 && hasParts) {
    const Term name{.kind = Kind::Name, .text = fmt::format("#{}", mark), .offset = term.offset};
    term = {.kind = Kind::Bind, .arguments = {term, name}, .offset = term.offset};
  }
  switch (term.kind) {
    case Kind::Name: return declare(term, SlotKind::Value);
    case Kind::Either: return alternatives(term, [&](Term& each) { pattern(each, regroups); });
    case Kind::Bind: return bindPattern(term, regroups);
    case Kind::Call:
      return term.text == "like" ? likePattern(term, regroups) : operatorPattern(term, regroups);
    case Kind::Rest: failAt(term, "a list with '...' stands among an operator's operands");
    case Kind::String: failAt(term, "a string is the value of an attribute, as in mode=\"linear\"");
    case Kind::List: return attributePattern(term, AttributeKind::Any);
    default: return;
  }
}

void Resolver::bindPattern(Term& term, bool regroups) {
  if (term.arguments.size() > 2) failAt(term, "several results are named after 'where'");
  declare(term.arguments[1], SlotKind::Value);
  pattern(term.arguments[0], regroups);
}

void Resolver::likePattern(Term& term, bool isApprox) {
  if (!isApprox)
    failAt(term, "`like` matches what agrees to rounding, so it needs an `approx rule`");
  if (term.isOpen || term.arguments.size() != 1 || term.arguments[0].kind != Kind::Call ||
      !term.arguments[0].label.empty())
    failAt(term, "`like` takes one pattern that starts with an operator, as in like(Gelu(x))");
  term.kind = Kind::Like;
  pattern(term.arguments[0], false);
  try {
    term.meaning = std::make_shared<const Meaning>(term.arguments[0], variables_);
  } catch (const Error& error) {
    failAt(term, fmt::format("`like` cannot take this pattern: {}", error.what()));
  }
}

void Resolver::operatorPattern(Term& term, bool regroups) {
  std::vector<Term> terms;
  if (regroups) collectChain(term, term, terms);
  takeOthers(term, true);
  term.text.starts_with('$') ? anyOperator(term, true) : findOperator(term);
  if (term.def && term.def->has(repr::Trait::Associative) && terms.size() > 2 &&
      terms.size() <= kLongestChain) {
    term.kind = Kind::Chain;
    term.arguments = std::move(terms);
  } else if (term.def) {
    arrange(term, true);
  }
  for (auto* list : {&term.arguments, &term.attributes}) {
    for (Term& each : *list) {
      if (!each.label.empty()) {
        attributePattern(each, term.def ? kindOfLabel(*term.def, each) : AttributeKind::Any);
      } else if (each.kind == Kind::Rest) {
        declare(each, SlotKind::Values);
      } else {
        pattern(each, regroups);
      }
    }
  }
}

void Resolver::attributePattern(Term& term, AttributeKind kind) {
  checkLiteral(term, kind);
  switch (term.kind) {
    case Kind::Name: return declare(term, SlotKind::Attribute);
    case Kind::Either: return alternatives(term, [&](Term& each) { attributePattern(each, kind); });
    case Kind::List:
      for (Term& each : term.arguments) attributePattern(each, AttributeKind::Any);
      return;
    case Kind::Number:
    case Kind::String:
    case Kind::Wildcard: return;
    default:
      failAt(
          term,
          "in a pattern an attribute is a number, a string, a list or a name; test more with 'if'");
  }
}

void Resolver::result(Term& term) {
  switch (term.kind) {
    case Kind::Name:
      if (term.text.starts_with('$')) declare(term, SlotKind::Value);
      return use(term);
    case Kind::Number:
    case Kind::Absent: return;
    case Kind::List: return expression(term);
    case Kind::Call: break;
    case Kind::Wildcard: failAt(term, "'_' has no value to use; give it a name in the pattern");
    case Kind::Rest: failAt(term, "a list with '...' stands among an operator's operands");
    default: failAt(term, "a result is made of operators, names and numbers");
  }
  if ((term.text == "default" || term.text == "when") && term.arguments.size() == 2 &&
      mayCompute_) {
    term.kind = Kind::Function;
    expression(term.arguments[0]);
    checkFirstArgument(term, *functionNamed(term.text));
    return result(term.arguments[1]);
  }
  if (!repr::findOperator(term.text) && functionNamed(term.text)) return expression(term);
  takeOthers(term, false);
  term.text.starts_with('$') ? anyOperator(term, false) : findOperator(term);
  if (term.def) arrange(term, false);
  for (auto* list : {&term.arguments, &term.attributes}) {
    for (Term& each : *list) {
      if (!each.label.empty()) {
        attributeResult(each, term.def ? kindOfLabel(*term.def, each) : AttributeKind::Any);
      } else if (each.kind == Kind::Rest) {
        use(each);
      } else {
        result(each);
      }
    }
  }
}

void Resolver::attributeResult(Term& term, AttributeKind kind) {
  if (std::ranges::count(variables_, term.text, &Variable::name) == 0) checkLiteral(term, kind);
  expression(term);
}

void Resolver::checkFirstArgument(const Term& call, const Function& function) const {
  using Takes = Function::Takes;
  const Term& first = call.arguments.front();
  const auto names = [&](SlotKind kind) {
    return first.kind == Kind::Name && variables_[first.slot].kind == kind;
  };
  const bool isValue =
      names(SlotKind::Value) || (function.takes == Takes::Values && first.kind == Kind::Rest);
  if ((function.takes == Takes::Value || function.takes == Takes::Values) && !isValue)
    failAt(first, fmt::format("{} takes the name of a value", call.text));
  if (function.takes == Takes::Operator && !names(SlotKind::Operator))
    failAt(first, fmt::format("{0} takes an operator of the pattern, as in {0}($f)", call.text));
  if (function.takes == Takes::Optional && first.kind != Kind::Name && first.kind != Kind::Rest)
    failAt(first, fmt::format("{} takes a name of the pattern", call.text));
}

void Resolver::expression(Term& term) {
  switch (term.kind) {
    case Kind::Name:
      if (std::ranges::count(variables_, term.text, &Variable::name) > 0 || !parseDType(term.text))
        return use(term);
      term.kind = Kind::String;
      return;
    case Kind::Rest: return use(term);
    case Kind::Number:
    case Kind::String: return;
    case Kind::List:
      for (Term& each : term.arguments) {
        if (!mayCompute_ && each.kind != Kind::Number)
          failAt(each, "in an `op`, a list holds numbers only");
        expression(each);
      }
      return;
    case Kind::Call: break;
    default: failAt(term, "this belongs in a pattern");
  }
  const Function* function = functionNamed(term.text);
  if (!function || (!term.isInfix && repr::findOperator(term.text))) {
    const std::string hint = didYouMean(term.text, functionNames());
    failAt(term, fmt::format("there is no function '{}'{}", term.text,
                             hint.empty() ? "; there are: " + join(functionNames(), ", ") : hint));
  }
  if (!mayCompute_)
    failAt(
        term,
        "an `op` is saved as an ONNX function, which cannot compute attributes or ask for shapes");
  if (term.arguments.size() != function->arity) {
    failAt(term, fmt::format("{} takes {}", term.text, plural(function->arity, "argument")));
  }
  term.kind = Kind::Function;
  for (Term& each : term.arguments) expression(each);
  if (term.arguments.empty()) return;
  const Term& first = term.arguments.front();
  checkFirstArgument(term, *function);

  if (function->isComparison && first.kind == Kind::Function &&
      functionNamed(first.text)->isComparison) {
    failAt(term, "comparisons do not chain; join them with 'and'");
  }
}

}  // namespace nom::rules::detail
