// The part of a Case that knows attributes and guards. What it cannot say of a guard it leaves
// open, so a proof covers at least the places where the rule fires.
#include <algorithm>
#include <cmath>
#include <set>

#include "Case.h"
#include "language/Datum.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::proof {
namespace {

using namespace repr;
using Kind = detail::Term::Kind;

/// Whether an expression asks only for what a case has chosen, if it has.
bool isAboutChoices(const detail::Term& term, const detail::Bindings& bindings) {
  static const std::set<std::string, std::less<>> kChosen{
      "rank",        "dtype",       "is_float", "len", "compose", "inverse",
      "is_identity", "is_widening", "range",    "at",  "join"};
  if (term.kind == Kind::Function && !term.isInfix && !kChosen.contains(term.text)) return false;
  // Two names may turn out to be one value.
  return std::ranges::all_of(term.arguments, [&](const detail::Term& each) {
    const bool isValue =
        each.kind == Kind::Name && bindings.kindOf(each.slot) == detail::SlotKind::Value;
    return !(term.isInfix && isValue) && isAboutChoices(each, bindings);
  });
}

Integers integersOf(const std::optional<Ints>& values) {
  if (!values) return std::nullopt;
  std::vector<Smt> terms;
  for (const std::int64_t each : *values) terms.push_back(integer(each));
  return terms;
}

}  // namespace

Smt Case::anyInteger() {
  Smt made = script_.unknown("Int");
  script_.require(
      allOf({binary("<=", integer(INT64_MIN), made), binary("<=", made, integer(INT64_MAX))}));
  return made;
}

Integers Case::matched(const Term& pattern, bool isList, std::optional<std::size_t> count,
                       FunctionRef<Smt()> fresh) {
  if (pattern.kind == Kind::Either)
    return matched(pattern.arguments[choices_.next(pattern.arguments.size())], isList, count,
                   fresh);
  if (pattern.kind == Kind::Number) return Index{integer(pattern.number.integer)};
  Index all;
  if (pattern.kind == Kind::List) {
    for (const Term& each : pattern.arguments) {
      const Integers element = matched(each, false, 1, fresh);
      if (!element || element->size() != 1) throw NoCase();
      all.push_back(element->front());
    }
    return all;
  }
  const bool isName = pattern.kind == Kind::Name;
  if (isName && concrete_.kindOf(pattern.slot) != detail::SlotKind::Attribute)
    throw Untranslatable(
        fmt::format("'{}' is a setting that need not be a constant", pattern.text));
  if (isName && attributes_.contains(pattern.slot)) return attributes_.at(pattern.slot).integers;
  all.resize(count ? *count : choices_.next(scope_.mostRank.value_or(0) + 1));
  Ints known;
  for (Smt& each : all) {
    if (const std::optional<std::int64_t> value = knownInteger(each = fresh()))
      known.push_back(*value);
  }
  if (!isName) return all;
  attributes_[pattern.slot] = {.integers = all, .isList = isList};
  concrete_[pattern.slot].isBound = true;
  if (known.size() == all.size())
    concrete_[pattern.slot].attribute = isList ? AttributeValue(known) : known.front();
  return all;
}

Integers Case::setting(Call& call, const std::string& name, std::optional<std::size_t> count,
                       FunctionRef<Smt()> fresh) {
  static const Term kAnything;
  const OpDef& def = *call.term.def;
  const bool isList = name != "axis" && name != "to";
  const Term* given = argumentNamed(call.term, name);
  if (!given && call.term.isOpen) given = &kAnything;
  if (!given) return std::nullopt;
  Integers found;
  if (script_.isResult() || isInBody_) {
    if (isInBody_ && given->kind != Kind::Number)
      throw Untranslatable(def.name + " has no translation inside an `op`");
    found = fact(*given).integers;
    if (!found && !(given->kind == Kind::Name && attributes_.contains(given->slot) &&
                    !attributes_.at(given->slot).element))
      throw Untranslatable(fmt::format("`{}` has no translation", toString(*given)));
  } else {
    // A name also matches an operand that is left out.
    const std::optional<std::size_t> operand = def.findOperand(name);
    const bool isNew = given->kind == Kind::Name && !attributes_.contains(given->slot) &&
                       concrete_.kindOf(given->slot) == detail::SlotKind::Attribute;
    if (isNew && operand && def.operands[*operand].count == OperandDef::Count::Optional &&
        choices_.next(2) == 1)
      attributes_[given->slot] = {};
    found = matched(*given, isList, count, fresh);
  }
  if (!found) return found;
  if (count && found->size() != *count) throw NoCase();
  call.settings.emplace_back(name, *found, isList);
  return found;
}

std::optional<std::vector<std::size_t>> Case::axesOf(Call& call, const std::string& name,
                                                     std::optional<std::size_t> count,
                                                     std::size_t rank) {
  const auto signedRank = static_cast<std::int64_t>(rank);
  const std::size_t negatives = name == "perm" ? 0 : rank;
  const Integers given = setting(call, name, count, [&] {
    return integer(static_cast<std::int64_t>(choices_.next(rank + negatives)) -
                   static_cast<std::int64_t>(negatives));
  });
  if (!given) return std::nullopt;
  std::vector<std::size_t> axes;
  for (const Smt& each : *given) {
    const std::optional<std::int64_t> axis = knownInteger(each);
    if (!axis)
      throw Untranslatable(
          fmt::format("the '{}' of {} are not known ahead", name, call.term.def->name));
    const auto wrapped = static_cast<std::size_t>(*axis < 0 ? *axis + signedRank : *axis);
    if (wrapped >= rank || std::ranges::count(axes, wrapped) > 0) throw NoCase();
    axes.push_back(wrapped);
  }
  return axes;
}

Case::Fact Case::fact(const Term& term) {
  if (term.kind == Kind::Number)
    return {
        .integers = term.number.isInteger ? Integers({integer(term.number.integer)}) : Integers(),
        .number = term.number.value};
  if (term.kind == Kind::Name && attributes_.contains(term.slot)) return attributes_.at(term.slot);
  const Term& first = term.arguments.empty() ? term : term.arguments[0];
  bool isKnown = true;
  forEachTerm(term, [&](const Term& each) {
    isKnown = isKnown && ((each.kind != Kind::Name && each.kind != Kind::Rest) ||
                          concrete_[each.slot].isBound);
  });
  const Tensor subject = first.kind == Kind::Name && values_.contains(first.slot)
                             ? values_.at(first.slot).front()
                             : nullptr;
  if (subject && (term.kind == Kind::Name || term.text == "value")) return {.element = subject};
  if (isKnown && isAboutChoices(term, concrete_)) {
    const detail::Datum datum = evaluate(term, concrete_);
    if (const auto* truth = std::get_if<bool>(&datum)) return {.truth = *truth ? "true" : "false"};
    if (const auto* size = std::get_if<Dim>(&datum); size && size->isConstant())
      return {.integers = Index{integer(size->constant().value_or(0))}};
    if (const auto* dtype = std::get_if<DType>(&datum))
      return {.integers = Index{integer(static_cast<std::int64_t>(*dtype))}};
    if (const Integers list = integersOf(detail::intsOf(datum)))
      return {.integers = list, .isList = true};
  }
  if (subject && scope_.mostRank && term.kind == Kind::Function) {
    const Index& dims = subject->dims;
    if (term.text == "shape") return {.integers = dims, .isList = true};
    if (term.text == "size")
      return {.integers = Index{dims.empty() ? "1" : dims.size() == 1 ? dims[0] : smt("*", dims)}};
    const Integers axis = term.text == "dim" ? fact(term.arguments[1]).integers : Integers();
    if (const auto place = axis && axis->size() == 1 ? knownInteger(axis->front()) : std::nullopt) {
      const auto wrapped =
          static_cast<std::size_t>(*place < 0 ? *place + std::ssize(dims) : *place);
      if (wrapped < dims.size()) return {.integers = Index{dims[wrapped]}};
    }
  }
  Index parts;
  for (const Term& each : term.arguments) {
    const Fact part = fact(each);
    if (!part.integers || part.isList) return {};
    parts.push_back(part.integers->front());
  }
  if (term.kind == Kind::List) return {.integers = parts, .isList = true};
  if (term.text == "Neg") return {.integers = Index{binary("-", "0", parts[0])}};
  if (term.kind != Kind::Function ||
      (term.text != "Add" && term.text != "Sub" && term.text != "Mul"))
    return {};
  return {.integers = Index{binary(term.text == "Add"   ? "+"
                                   : term.text == "Sub" ? "-"
                                                        : "*",
                                   parts[0], parts[1])}};
}

Smt Case::comparison(const Term& term, bool holds) {
  const bool isSwapped = term.text.starts_with('>');
  const Fact a = fact(term.arguments[isSwapped ? 1 : 0]),
             b = fact(term.arguments[isSwapped ? 0 : 1]);
  const std::string sign = term.text == "==" || term.text == "!=" ? "="
                           : term.text.size() == 1                ? "<"
                                                                  : "<=";
  if (a.integers && b.integers) {
    const std::size_t count = (a.isList ? *a.integers : *b.integers).size();
    std::vector<Smt> each{!a.isList || !b.isList || b.integers->size() == count ? "true" : "false"};
    for (std::size_t at = 0; each[0] == "true" && at < count; ++at)
      each.push_back(
          binary(sign, (*a.integers)[a.isList ? at : 0], (*b.integers)[b.isList ? at : 0]));
    return term.text == "!=" ? negated(allOf(each)) : allOf(each);
  }
  // Of a constant that is compared, the comparison holds for each element. Its opposite need not.
  const Tensor typed = a.element ? a.element : b.element;
  const bool namesTwoValues =
      sign == "=" && term.arguments[0].kind == Kind::Name && term.arguments[1].kind == Kind::Name;
  const Smt open = holds ? "true" : "false";
  if (!typed || !holds || term.text == "!=" || namesTwoValues || scope_.mostRank ||
      !scope_.hasTypes)
    return open;
  std::vector<Smt> elements;
  for (const Fact* side : {&a, &b}) {
    if (side->element && side->element->dtype == typed->dtype) {
      elements.push_back(side->element->at({}));
      continue;
    }
    // Guards compare fractions in single precision.
    const double number = side->number.value_or(NAN);
    const bool isWhole = number == std::trunc(number) && std::abs(number) <= 100 &&
                         (number >= 0 || !isUnsigned(typed->dtype));
    const bool isHeld = isFloating(typed->dtype) && typed->dtype != DType::Float64 &&
                        TensorData::scalar(typed->dtype, number).doubleAt(0) == number;
    if (typed->dtype == DType::Bool || !std::isfinite(number) || (!isWhole && !isHeld)) return open;
    elements.push_back(constant({number}, typed->dtype)->at({}));
  }
  return arithmetic_
      .apply(sign == "="   ? "Equal"
             : sign == "<" ? "Less"
                           : "LessOrEqual",
             typed->dtype, elements)
      .value_or(open);
}

Smt Case::guard(const Term& term, bool holds) {
  if (term.text == "not") return negated(guard(term.arguments[0], !holds));
  if (term.text == "and")
    return allOf({guard(term.arguments[0], holds), guard(term.arguments[1], holds)});
  if (term.text == "or")
    return either(guard(term.arguments[0], holds), guard(term.arguments[1], holds));
  if (const std::optional<Smt> truth = fact(term).truth) return *truth;
  if (term.kind == Kind::Function && detail::functionNamed(term.text)->isComparison)
    return comparison(term, holds);
  return holds ? "true" : "false";
}

}  // namespace nom::rules::proof
