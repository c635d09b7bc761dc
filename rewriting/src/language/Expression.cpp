#include "nomnigraph/Internal/Expression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <cstring>
#include <limits>
#include <numeric>

#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Truth = std::optional<bool>;

Datum fromTruth(Truth truth) { return truth ? Datum(*truth) : Datum(); }
Truth truthOf(const Datum& datum) {
  const bool* truth = std::get_if<bool>(&datum);
  return truth ? Truth(*truth) : std::nullopt;
}

Datum fromAttribute(const AttributeValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return Dim(*integer);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integers = std::get_if<Ints>(&value))
    return Dims(integers->begin(), integers->end());
  if (const auto* numbers = std::get_if<Floats>(&value)) return *numbers;
  if (const auto* data = std::get_if<TensorData>(&value); data && data->size() == 1) {
    return fromAttribute(attributeFrom(data->reshaped({})));
  }
  return {};
}

/// A constant whose elements are all equal counts as that one number.
Datum valueOf(NodeRef value, bool asList) {
  const TensorData* data = nn::getConstant(value);
  if (!data || !isComputable(data->dtype())) return {};
  bool isUniform = !asList && data->size() > 0;
  for (std::int64_t at = 1; isUniform && at < data->size(); ++at)
    isUniform = data->doubleAt(at) == data->doubleAt(0);
  if (!isUniform) return fromAttribute(attributeFrom(*data));
  return isFloating(data->dtype()) ? Datum(data->doubleAt(0)) : Datum(Dim(data->intAt(0)));
}

bool isList(const Datum& datum) {
  return std::holds_alternative<Dims>(datum) || std::holds_alternative<Floats>(datum);
}

std::vector<Datum> itemsOf(const Datum& list) {
  if (const auto* dims = std::get_if<Dims>(&list)) return {dims->begin(), dims->end()};
  return {std::get<Floats>(list).begin(), std::get<Floats>(list).end()};
}

std::optional<double> numberOf(const Datum& datum) {
  if (const auto* number = std::get_if<double>(&datum)) return *number;
  const auto* dim = std::get_if<Dim>(&datum);
  const std::optional<std::int64_t> size = dim ? dim->constant() : std::nullopt;
  return size ? std::optional(static_cast<double>(*size)) : std::nullopt;
}

std::optional<Ints> intsOf(const Datum& datum) {
  const auto* dims = std::get_if<Dims>(&datum);
  if (!dims) return std::nullopt;
  Ints all;
  for (const Dim& dim : *dims) {
    const std::optional<std::int64_t> size = dim.constant();
    if (!size) return std::nullopt;
    all.push_back(*size);
  }
  return all;
}

std::optional<DType> typeOf(const Datum& datum) {
  if (const auto* dtype = std::get_if<DType>(&datum)) return *dtype;
  if (const auto* text = std::get_if<std::string>(&datum)) return parseDType(*text);
  const std::optional<double> number = numberOf(datum);
  if (!number || !(*number >= 1 && *number <= UINT8_MAX)) return std::nullopt;
  return static_cast<DType>(*number);
}

/// A model's floats are mostly single, so 1e-5 in a guard is the float nearest to it.
std::partial_ordering compareNumbers(double a, double b) {
  const auto isSingle = [](double value) { return static_cast<float>(value) == value; };
  const bool rounds = (isSingle(a) && a != std::trunc(a)) || (isSingle(b) && b != std::trunc(b));
  return rounds ? static_cast<float>(a) <=> static_cast<float>(b) : a <=> b;
}

Truth equal(const Datum& a, const Datum& b) {
  if (a.index() == 0 || b.index() == 0) return std::nullopt;
  if (isList(a) || isList(b)) {
    // A number stands for a list that holds nothing else.
    const std::size_t count = itemsOf(isList(a) ? a : b).size();
    const std::vector<Datum> left = isList(a) ? itemsOf(a) : std::vector(count, a);
    const std::vector<Datum> right = isList(b) ? itemsOf(b) : std::vector(count, b);
    if (left.size() != right.size()) return false;
    Truth all = true;
    for (std::size_t index = 0; index < count; ++index) {
      const Truth same = equal(left[index], right[index]);
      if (same == false) return false;
      if (!same) all.reset();
    }
    return all;
  }
  if (std::holds_alternative<Dim>(a) && std::holds_alternative<Dim>(b)) {
    if (std::get<Dim>(a) == std::get<Dim>(b)) return true;
    return (std::get<Dim>(a) - std::get<Dim>(b)).isConstant() ? Truth(false) : std::nullopt;
  }
  const std::optional<double> x = numberOf(a), y = numberOf(b);
  if (x && y) return compareNumbers(*x, *y) == 0;
  if (a.index() == b.index()) return a == b;
  const std::optional<DType> s = typeOf(a), t = typeOf(b);
  return s && t ? Truth(*s == *t) : std::nullopt;
}

Truth less(const Datum& a, const Datum& b, bool orEqual) {
  if (std::holds_alternative<Dim>(a) && std::holds_alternative<Dim>(b)) {
    const Dim room = std::get<Dim>(b) - std::get<Dim>(a) - (orEqual ? 0 : 1);
    if (room.isNonNegative()) return true;
    return (Dim(-1) - room).isNonNegative() ? Truth(false) : std::nullopt;
  }
  const std::optional<double> x = numberOf(a), y = numberOf(b);
  if (!x || !y) return std::nullopt;
  return orEqual ? compareNumbers(*x, *y) <= 0 : compareNumbers(*x, *y) < 0;
}

/// Where a number is wanted, a constant stands for its value.
Datum argument(const Term& call, std::size_t index, const Bindings& bindings) {
  Datum datum = evaluate(call.arguments[index], bindings);
  const auto* value = std::get_if<NodeRef>(&datum);
  return value ? valueOf(*value, false) : datum;
}

NodeRef named(const Term& call, const Bindings& bindings) {
  return bindings[call.arguments[0].slot].value;
}

template <bool kSame>
Datum equality(const Term& call, const Bindings& bindings) {
  const Datum a = evaluate(call.arguments[0], bindings), b = evaluate(call.arguments[1], bindings);
  const bool areValues = std::holds_alternative<NodeRef>(a) && std::holds_alternative<NodeRef>(b);
  const Truth same =
      areValues ? a == b : equal(argument(call, 0, bindings), argument(call, 1, bindings));
  return same ? Datum(*same == kSame) : Datum();
}

template <std::size_t kSmaller, bool kOrEqual>
Datum order(const Term& call, const Bindings& bindings) {
  return fromTruth(
      less(argument(call, kSmaller, bindings), argument(call, 1 - kSmaller, bindings), kOrEqual));
}

/// `and` is decided by a false, and `or` by a true.
template <bool kDecider>
Datum connective(const Term& call, const Bindings& bindings) {
  const Truth a = truthOf(evaluate(call.arguments[0], bindings));
  if (a == kDecider) return kDecider;
  const Truth b = truthOf(evaluate(call.arguments[1], bindings));
  return b == kDecider || a ? fromTruth(b) : Datum();
}

template <typename Combine>
Datum arithmetic(const Term& call, const Bindings& bindings) {
  const bool isUnary = call.arguments.size() == 1;
  const Datum a = isUnary ? Dim(-1) : argument(call, 0, bindings),
              b = argument(call, isUnary ? 0 : 1, bindings);
  if constexpr (!std::is_same_v<Combine, std::divides<>>) {
    if (std::holds_alternative<Dim>(a) && std::holds_alternative<Dim>(b))
      return Combine()(std::get<Dim>(a), std::get<Dim>(b));
  }
  const std::optional<double> x = numberOf(a), y = numberOf(b);
  return x && y ? Datum(Combine()(*x, *y)) : Datum();
}

Type typeIn(const Term& call, const Bindings& bindings) {
  const Type& type = nn::getType(named(call, bindings));
  return bindings.trustsNames ? type.byName() : type;
}

Datum largest(const Term& call, const Bindings& bindings) {
  const TensorData* data = nn::getConstant(named(call, bindings));
  return data && isComputable(data->dtype()) ? Datum(largestIn(*data)) : Datum();
}

Datum smallest(const Term& call, const Bindings& bindings) {
  const TensorData* data = nn::getConstant(named(call, bindings));
  if (!data || !isComputable(data->dtype())) return {};
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t at = 0; at < data->size() && !std::isnan(least); ++at)
    least = std::min(std::abs(data->doubleAt(at)), least);
  return least;
}

Datum isSized(const Term& call, const Bindings& bindings) {
  const Type& type = nn::getType(named(call, bindings));
  return type.hasRank() && std::ranges::all_of(type.dims(), [](const Dim& each) {
           return each.isFromNames() && each != 0;
         });
}

Datum shape(const Term& call, const Bindings& bindings) {
  const Type type = typeIn(call, bindings);
  return type.hasRank() ? Datum(type.dims()) : Datum();
}

Datum rank(const Term& call, const Bindings& bindings) {
  const Type& type = nn::getType(named(call, bindings));
  return type.hasRank() ? Datum(Dim(std::ssize(type.dims()))) : Datum();
}

Datum dim(const Term& call, const Bindings& bindings) {
  const Type type = typeIn(call, bindings);
  const std::optional<double> axis = numberOf(argument(call, 1, bindings));
  if (!type.hasRank() || !axis) return {};
  const auto count = static_cast<double>(type.rank());
  const double wrapped = *axis < 0 ? *axis + count : *axis;
  return wrapped >= 0 && wrapped < count ? Datum(type.dims()[static_cast<std::size_t>(wrapped)])
                                         : Datum();
}

Datum dtype(const Term& call, const Bindings& bindings) {
  const DType type = nn::getType(named(call, bindings)).dtype();
  return type == DType::Unknown ? Datum() : Datum(type);
}

Datum isFloat(const Term& call, const Bindings& bindings) {
  const DType type = nn::getType(named(call, bindings)).dtype();
  return type == DType::Unknown ? Datum() : Datum(isFloating(type));
}

Datum length(const Term& call, const Bindings& bindings) {
  const Term& list = call.arguments[0];
  if (list.kind == Kind::Rest) return Dim(static_cast<std::int64_t>(bindings[list.slot].count));
  Datum datum = evaluate(list, bindings);
  if (const auto* value = std::get_if<NodeRef>(&datum)) datum = valueOf(*value, true);
  return isList(datum) ? Datum(Dim(std::ssize(itemsOf(datum)))) : Datum();
}

Datum compose(const Term& call, const Bindings& bindings) {
  const std::optional<Ints> first = intsOf(argument(call, 0, bindings)),
                            second = intsOf(argument(call, 1, bindings));
  if (!first || !second || first->size() != second->size()) return {};
  Dims both;
  for (const std::int64_t axis : *second) {
    if (axis < 0 || axis >= std::ssize(*first)) return {};
    both.emplace_back((*first)[static_cast<std::size_t>(axis)]);
  }
  return both;
}

Datum inverse(const Term& call, const Bindings& bindings) {
  const std::optional<Ints> order = intsOf(argument(call, 0, bindings));
  if (!order) return {};
  Dims undone(order->size());
  for (std::int64_t place = 0; const std::int64_t axis : *order) {
    if (axis < 0 || axis >= std::ssize(undone)) return {};
    undone[static_cast<std::size_t>(axis)] = place++;
  }
  return undone;
}

Datum isIdentity(const Term& call, const Bindings& bindings) {
  const std::optional<Ints> order = intsOf(argument(call, 0, bindings));
  if (!order) return {};
  Ints identity(order->size());
  std::iota(identity.begin(), identity.end(), 0);
  return *order == identity;
}

/// Whether a cast keeps every value, and also how it would be cast on.
Datum isWidening(const Term& call, const Bindings& bindings) {
  const std::optional<DType> from = typeOf(argument(call, 0, bindings)),
                             to = typeOf(argument(call, 1, bindings));
  if (!from || !to || !isComputable(*from) || !isComputable(*to)) return {};
  if (*from == *to || *from == DType::Bool) return true;
  return isFloating(*from) == isFloating(*to) && sizeOf(*from) < sizeOf(*to) &&
         (isUnsigned(*from) || !isUnsigned(*to));
}

constexpr std::size_t kNamedFunctions = 18;
constexpr auto kFunctions = std::to_array<Function>({
    {"rank", 1, rank, true},
    {"shape", 1, shape, true},
    {"dim", 2, dim, true},
    {"dtype", 1, dtype, true},
    {"is_float", 1, isFloat, true},
    {"is_const", 1,
     [](const Term& call, const Bindings& b) -> Datum {
       return nn::getConstant(named(call, b)) != nullptr;
     },
     true},
    {"value", 1, [](const Term& call, const Bindings& b) { return valueOf(named(call, b), false); },
     true},
    {"uses", 1,
     [](const Term& call, const Bindings& b) -> Datum {
       return Dim(static_cast<std::int64_t>(named(call, b)->getOutDegree()));
     },
     true},
    {"largest", 1, largest, true},
    {"smallest", 1, smallest, true},
    {"is_sized", 1, isSized, true},
    {"is_dequantized", 1,
     [](const Term& call, const Bindings& b) -> Datum {
       const NodeRef producer = nn::getProducer(named(call, b));
       return producer && nn::hasTrait(producer, Trait::Dequantizes);
     },
     true},
    {"opset", 0,
     [](const Term&, const Bindings& b) { return b.opset ? Datum(Dim(b.opset)) : Datum(); }},
    {"len", 1, length},
    {"compose", 2, compose},
    {"inverse", 1, inverse},
    {"is_identity", 1, isIdentity},
    {"is_widening", 2, isWidening},
    {"and", 2, connective<false>},
    {"or", 2, connective<true>},
    {"not", 1,
     [](const Term& call, const Bindings& b) {
       const Truth truth = truthOf(evaluate(call.arguments[0], b));
       return truth ? Datum(!*truth) : Datum();
     }},
    {"==", 2, equality<true>, false, true},
    {"!=", 2, equality<false>, false, true},
    {"<", 2, order<0, false>, false, true},
    {"<=", 2, order<0, true>, false, true},
    {">", 2, order<1, false>, false, true},
    {">=", 2, order<1, true>, false, true},
    {"Add", 2, arithmetic<std::plus<>>},
    {"Sub", 2, arithmetic<std::minus<>>},
    {"Mul", 2, arithmetic<std::multiplies<>>},
    {"Div", 2, arithmetic<std::divides<>>},
    {"Neg", 1, arithmetic<std::multiplies<>>},
});

Datum listOf(const Term& list, const Bindings& bindings) {
  Dims dims;
  Floats numbers;
  for (std::size_t index = 0; index < list.arguments.size(); ++index) {
    const Datum item = argument(list, index, bindings);
    if (const auto* size = std::get_if<Dim>(&item)) dims.push_back(*size);
    if (const std::optional<double> number = numberOf(item)) numbers.push_back(*number);
  }
  if (dims.size() == list.arguments.size()) return dims;
  return numbers.size() == list.arguments.size() ? Datum(numbers) : Datum();
}

std::string show(const Datum& datum) {
  if (isList(datum)) return "[" + join(itemsOf(datum), ", ", show) + "]";
  if (const auto* truth = std::get_if<bool>(&datum)) return *truth ? "true" : "false";
  if (const auto* size = std::get_if<Dim>(&datum)) return toString(*size);
  if (const auto* number = std::get_if<double>(&datum)) return repr::toString(*number);
  if (const auto* text = std::get_if<std::string>(&datum)) return '"' + *text + '"';
  if (const auto* type = std::get_if<DType>(&datum)) return nom::toString(*type);
  if (const auto* value = std::get_if<NodeRef>(&datum)) return nn::describe(*value);
  return "not known";
}

void collectFacts(const Term& term, const Bindings& bindings, std::vector<std::string>& facts) {
  if (term.kind == Kind::Name || (term.kind == Kind::Function && !term.isInfix)) {
    facts.push_back(fmt::format("{} is {}", toString(term), show(evaluate(term, bindings))));
    return;
  }
  for (const Term& each : term.arguments) collectFacts(each, bindings, facts);
}

}  // namespace

const Function* functionNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kFunctions, name, &Function::name);
  return found == kFunctions.end() ? nullptr : found;
}

std::vector<std::string> functionNames() {
  std::vector<std::string> names;
  for (const Function& function : std::span(kFunctions).first(kNamedFunctions))
    names.emplace_back(function.name);
  return names;
}

Datum evaluate(const Term& term, const Bindings& bindings) {
  switch (term.kind) {
    case Kind::Number:
      return term.number.isInteger ? Datum(Dim(term.number.integer)) : Datum(term.number.value);
    case Kind::String: return term.text;
    case Kind::List: return listOf(term, bindings);
    case Kind::Function: return functionNamed(term.text)->evaluate(term, bindings);
    case Kind::Name:
      if (bindings.kindOf(term.slot) == SlotKind::Value) return bindings[term.slot].value;
      return fromAttribute(bindings[term.slot].attribute);
    default: return {};
  }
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
  if (term.kind == Kind::Name && bindings.kindOf(term.slot) == SlotKind::Attribute) {
    const AttributeValue& value = bindings[term.slot].attribute;
    if (kind != Float || !std::holds_alternative<std::int64_t>(value)) return value;
  }
  const bool wantsList = kind == IntList || kind == FloatList || kind == Axes ||
                         kind == ResultAxes || kind == Permutation;
  const bool namesValue = term.kind == Kind::Name && bindings.kindOf(term.slot) == SlotKind::Value;
  Datum datum = evaluate(term, bindings);
  if (namesValue) datum = valueOf(bindings[term.slot].value, wantsList || kind == Any);
  if (wantsList && term.kind == Kind::Function && term.text == "value")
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
