#include "nomnigraph/Internal/Expression.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "Datum.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;

Datum listOf(const Term& list, const Bindings& bindings) {
  std::vector<Datum> items;
  items.reserve(list.arguments.size());
  for (std::size_t index = 0; index < list.arguments.size(); ++index)
    items.push_back(argument(list, index, bindings));
  return listFrom(items);
}

void collectFacts(const Term& term, const Bindings& bindings, std::vector<std::string>& facts) {
  if (term.kind == Kind::Name || (term.kind == Kind::Function && !term.isInfix)) {
    facts.push_back(fmt::format("{} is {}", toString(term), show(evaluate(term, bindings))));
    return;
  }
  for (const Term& each : term.arguments) collectFacts(each, bindings, facts);
}

}  // namespace

Datum evaluate(const Term& term, const Bindings& bindings) {
  switch (term.kind) {
    case Kind::Number:
      return term.number.isInteger ? Datum(Dim(term.number.integer)) : Datum(term.number.value);
    case Kind::String: return term.text;
    case Kind::List: return listOf(term, bindings);
    case Kind::Function: {
      const Function& function = *functionNamed(term.text);
      const bool takesName =
          function.takes != Function::Takes::Any && function.takes != Function::Takes::Optional;
      return takesName && bindings.lacks(term.arguments[0].slot)
                 ? Datum()
                 : function.evaluate(term, bindings);
    }
    case Kind::Name:
      if (bindings.lacks(term.slot)) return {};
      if (bindings.kindOf(term.slot) == SlotKind::Operator) return bindings[term.slot].def->name;
      if (bindings.kindOf(term.slot) == SlotKind::Value) return bindings[term.slot].value;
      if (const Binding& each = bindings[term.slot];
          each.defaultElement && !hasValue(each.attribute))
        return Dim(*each.defaultElement);
      return fromAttribute(bindings[term.slot].attribute);
    default: return {};
  }
}

const Term& chosenBy(const Term& term, const Bindings& bindings) {
  static const Term kNothing{.kind = Kind::Absent};
  if (term.kind != Kind::Function || (term.text != "default" && term.text != "when")) return term;
  const bool isLacking = bindings.lacks(term.arguments[0].slot);
  if (term.text == "when") return isLacking ? kNothing : chosenBy(term.arguments[1], bindings);
  return chosenBy(term.arguments[isLacking ? 1 : 0], bindings);
}

bool holds(const Term& guard, const Bindings& bindings) {
  return truthOf(evaluate(guard, bindings)) == true;
}

std::pair<std::string, std::string> whyNot(const Term& guard, const Bindings& bindings) {
  if (guard.kind == Kind::Function && guard.text == "and") {
    return whyNot(guard.arguments[holds(guard.arguments[0], bindings) ? 1 : 0], bindings);
  }
  std::vector<std::string> facts;
  collectFacts(guard, bindings, facts);
  const bool isFalse = truthOf(evaluate(guard, bindings)).has_value();
  return {fmt::format("`{}`", toString(guard)),
          fmt::format("that {}{}", join(facts, " and "),
                      isFalse ? "" : ", so it is not known to hold")};
}

double largestIn(const TensorData& data) {
  return dispatch(data.dtype(), [&]<typename T>() {
    double largest = 0;
    for (std::size_t at = 0; at < data.bytes().size(); at += sizeof(T)) {
      T element;
      std::memcpy(&element, data.bytes().data() + at, sizeof element);
      const double size = std::abs(static_cast<double>(static_cast<ComputeType<T>>(element)));
      if (!(size <= largest)) largest = std::isnan(size) ? HUGE_VAL : size;
    }
    return largest;
  });
}

AttributeValue attributeFrom(const TensorData& data) {
  constexpr std::int64_t kLongest = 4096;
  if (!isComputable(data.dtype()) || data.rank() > 1 || data.size() > kLongest) return {};
  if (isFloating(data.dtype()))
    return data.rank() == 0 ? AttributeValue(data.doubleAt(0)) : data.toDoubles();
  return data.rank() == 0 ? AttributeValue(data.intAt(0)) : data.toInts();
}

AttributeValue evaluateAttribute(const Term& term, AttributeKind kind, const Bindings& bindings) {
  using enum AttributeKind;
  if (const Term& chosen = chosenBy(term, bindings); &chosen != &term)
    return evaluateAttribute(chosen, kind, bindings);
  if (term.kind == Kind::Absent) return {};
  if (term.kind == Kind::Name) bindings.require(term.slot);
  if (term.kind == Kind::Name && bindings.kindOf(term.slot) == SlotKind::Attribute) {
    const AttributeValue& value = bindings[term.slot].attribute;
    if (kind != Float || !std::holds_alternative<std::int64_t>(value)) return value;
  }
  const bool wantsList = kind == IntList || kind == FloatList || kind == Axes ||
                         kind == ResultAxes || kind == Permutation;
  const bool namesValue = term.kind == Kind::Name && bindings.kindOf(term.slot) == SlotKind::Value;
  Datum datum = evaluate(term, bindings);
  if (namesValue) datum = valueOf(bindings[term.slot].value, wantsList || kind == Any);
  if (wantsList && term.kind == Kind::Function && term.text == "value" && datum.index() != 0)
    datum = valueOf(named(term, bindings), true);

  const std::optional<double> number = numberOf(datum);
  const std::optional<Ints> integers = intsOf(datum);
  if (kind == DType || std::holds_alternative<nom::DType>(datum)) {
    if (const std::optional<nom::DType> type = typeOf(datum))
      return static_cast<std::int64_t>(*type);
  } else if (number) {
    if (kind == Tensor)
      return TensorData::scalar(
                 std::holds_alternative<Dim>(datum) ? nom::DType::Int64 : nom::DType::Float32,
                 *number)
          .reshaped({1});
    if (kind != Float && std::holds_alternative<Dim>(datum))
      return std::get<Dim>(datum).constant().value_or(0);
    const bool isWhole = (kind == Int || kind == Axis) && *number == std::trunc(*number) &&
                         std::abs(*number) < 0x1p53;
    return isWhole ? AttributeValue(static_cast<std::int64_t>(*number)) : *number;
  } else if (integers) {
    return kind == FloatList ? AttributeValue(Floats(integers->begin(), integers->end()))
                             : *integers;
  } else if (const auto* numbers = std::get_if<Floats>(&datum)) {
    return *numbers;
  } else if (const auto* text = std::get_if<std::string>(&datum)) {
    return *text;
  } else if (const auto* truth = std::get_if<bool>(&datum)) {
    return std::int64_t{*truth ? 1 : 0};
  }
  throw Refusal(Refusal::Cause::Type,
                fmt::format("the result needs `{}` as a constant, but it is {}", toString(term),
                            show(datum)));
}

}  // namespace nom::rules::detail
