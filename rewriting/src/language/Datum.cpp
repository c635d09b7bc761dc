#include "Datum.h"

#include <cmath>
#include <compare>

#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {

using namespace repr;

namespace {

/// A model's floats are mostly single, so 1e-5 in a guard is the float nearest to it.
std::partial_ordering compareNumbers(double a, double b) {
  const auto isSingle = [](double value) { return static_cast<float>(value) == value; };
  const bool rounds = (isSingle(a) && a != std::trunc(a)) || (isSingle(b) && b != std::trunc(b));
  return rounds ? static_cast<float>(a) <=> static_cast<float>(b) : a <=> b;
}

Truth holdsForAll(const Datum& a, const Datum& b,
                  FunctionRef<Truth(const Datum&, const Datum&)> test) {
  const auto pairs = pairsOf(a, b);
  if (!pairs) return false;
  Truth all = true;
  for (const auto& [x, y] : *pairs) {
    const Truth each = test(x, y);
    if (each == false) return false;
    if (!each) all.reset();
  }
  return all;
}

}  // namespace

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
  if (const auto* truth = std::get_if<bool>(&datum)) return *truth ? 1 : 0;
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

Truth equal(const Datum& a, const Datum& b) {
  if (a.index() == 0 || b.index() == 0) return std::nullopt;
  if (isList(a) || isList(b))
    return holdsForAll(a, b, [](const Datum& x, const Datum& y) { return equal(x, y); });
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
  if (isList(a) || isList(b))
    return holdsForAll(a, b, [&](const Datum& x, const Datum& y) { return less(x, y, orEqual); });
  if (std::holds_alternative<Dim>(a) && std::holds_alternative<Dim>(b)) {
    const Dim room = std::get<Dim>(b) - std::get<Dim>(a) - (orEqual ? 0 : 1);
    if (room.isNonNegative()) return true;
    return (Dim(-1) - room).isNonNegative() ? Truth(false) : std::nullopt;
  }
  const std::optional<double> x = numberOf(a), y = numberOf(b);
  if (!x || !y) return std::nullopt;
  return orEqual ? compareNumbers(*x, *y) <= 0 : compareNumbers(*x, *y) < 0;
}

Datum listFrom(const std::vector<Datum>& items) {
  Dims dims;
  Floats numbers;
  for (const Datum& item : items) {
    if (const auto* size = std::get_if<Dim>(&item)) dims.push_back(*size);
    if (const std::optional<double> number = numberOf(item)) numbers.push_back(*number);
  }
  if (dims.size() == items.size()) return dims;
  return numbers.size() == items.size() ? Datum(numbers) : Datum();
}

std::optional<std::vector<std::pair<Datum, Datum>>> pairsOf(const Datum& a, const Datum& b) {
  const std::size_t count = itemsOf(isList(a) ? a : b).size();
  const std::vector<Datum> left = isList(a) ? itemsOf(a) : std::vector(count, a);
  const std::vector<Datum> right = isList(b) ? itemsOf(b) : std::vector(count, b);
  if (left.size() != right.size()) return std::nullopt;
  std::vector<std::pair<Datum, Datum>> pairs;
  pairs.reserve(count);
  for (std::size_t index = 0; index < count; ++index) pairs.emplace_back(left[index], right[index]);
  return pairs;
}

Datum argument(const Term& call, std::size_t index, const Bindings& bindings) {
  Datum datum = evaluate(call.arguments[index], bindings);
  const auto* value = std::get_if<NodeRef>(&datum);
  return value ? valueOf(*value, false) : datum;
}

NodeRef named(const Term& call, const Bindings& bindings) {
  return bindings[call.arguments[0].slot].value;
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

}  // namespace nom::rules::detail
