// The functions and signs of guards.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "Datum.h"
#include "Origins.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Takes = Function::Takes;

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
Datum combined(const Datum& a, const Datum& b) {
  if (isList(a) || isList(b)) {
    const auto pairs = pairsOf(a, b);
    if (!pairs) return {};
    std::vector<Datum> items;
    for (const auto& [x, y] : *pairs) items.push_back(combined<Combine>(x, y));
    return listFrom(items);
  }
  if constexpr (!std::is_same_v<Combine, std::divides<>>) {
    if (std::holds_alternative<Dim>(a) && std::holds_alternative<Dim>(b))
      return Combine()(std::get<Dim>(a), std::get<Dim>(b));
  }
  const std::optional<double> x = numberOf(a), y = numberOf(b);
  return x && y ? Datum(Combine()(*x, *y)) : Datum();
}

template <typename Combine>
Datum arithmetic(const Term& call, const Bindings& bindings) {
  const bool isUnary = call.arguments.size() == 1;
  return combined<Combine>(isUnary ? Dim(-1) : argument(call, 0, bindings),
                           argument(call, isUnary ? 0 : 1, bindings));
}

/// The value that a call names, or those of its list that are not left out.
std::vector<NodeRef> allNamed(const Term& call, const Bindings& bindings) {
  if (call.arguments[0].kind != Kind::Rest) return {named(call, bindings)};
  std::vector<NodeRef> values = bindings[call.arguments[0].slot].values();
  std::erase_if(values, nn::isAbsent);
  return values;
}

Datum isConstant(const Term& call, const Bindings& bindings) {
  return std::ranges::all_of(allNamed(call, bindings), nn::getConstant);
}

template <bool (*kTest)(NodeRef)>
Datum tested(const Term& call, const Bindings& bindings) {
  return kTest(named(call, bindings));
}

template <Trait kTrait>
Datum hasTrait(const Term& call, const Bindings& bindings) {
  return bindings[call.arguments[0].slot].def->has(kTrait);
}

Datum isThere(const Term& call, const Bindings& bindings) {
  return !bindings.lacks(call.arguments[0].slot);
}

Type typeIn(const Term& call, const Bindings& bindings) {
  const Type& type = nn::getType(named(call, bindings));
  return bindings.trustsNames ? type.byName() : type;
}

Datum largest(const Term& call, const Bindings& bindings) {
  double most = 0;
  for (const NodeRef value : allNamed(call, bindings)) {
    const TensorData* data = nn::getConstant(value);
    if (!data || !isComputable(data->dtype())) return {};
    most = std::max(most, largestIn(*data));
  }
  return most;
}

Datum elementsCounted(const Term& call, const Bindings& bindings) {
  const Type type = typeIn(call, bindings);
  if (!type.hasRank()) return {};
  return std::accumulate(type.dims().begin(), type.dims().end(), Dim(1), std::multiplies());
}

Datum elementsKnown(const Term& call, const Bindings& bindings) {
  const Type type = typeIn(call, bindings);
  return type.elements() ? Datum(*type.elements()) : valueOf(named(call, bindings), true);
}

Datum resultsCounted(const Term& call, const Bindings& bindings) {
  const NodeRef op = nn::getProducer(named(call, bindings));
  return op ? Datum(Dim(static_cast<std::int64_t>(op->getOutDegree()))) : Datum();
}

Datum rangeBetween(const Term& call, const Bindings& bindings) {
  constexpr double kLongest = 4096;
  const std::optional<double> first = numberOf(argument(call, 0, bindings)),
                              end = numberOf(argument(call, 1, bindings));
  if (!first || !end || !(std::abs(*first) <= kLongest && std::abs(*end) <= kLongest) ||
      *first != std::trunc(*first))
    return {};
  Dims all;
  for (auto each = static_cast<std::int64_t>(*first); static_cast<double>(each) < *end; ++each)
    all.emplace_back(each);
  return all;
}

Datum elementsAt(const Term& call, const Bindings& bindings) {
  const Datum list = argument(call, 0, bindings), places = argument(call, 1, bindings);
  const std::vector<Datum> items = isList(list) ? itemsOf(list) : std::vector<Datum>();
  const auto at = [&](const Datum& place) {
    if (!isList(list)) return list;
    const auto count = static_cast<double>(items.size());
    const double index = numberOf(place).value_or(count);
    return index >= -count && index < count
               ? items[static_cast<std::size_t>(index < 0 ? index + count : index)]
               : Datum();
  };
  if (!isList(places)) return at(places);
  std::vector<Datum> picked = itemsOf(places);
  for (Datum& each : picked) each = at(each);
  return listFrom(picked);
}

Datum joined(const Term& call, const Bindings& bindings) {
  const Datum a = argument(call, 0, bindings), b = argument(call, 1, bindings);
  if (!isList(a) || !isList(b)) return {};
  std::vector<Datum> items = itemsOf(a);
  std::ranges::copy(itemsOf(b), std::back_inserter(items));
  return listFrom(items);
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

constexpr auto kFunctions = std::to_array<Function>({
    {"rank", 1, rank, Takes::Value},
    {"shape", 1, shape, Takes::Value},
    {"dim", 2, dim, Takes::Value},
    {"dtype", 1, dtype, Takes::Value},
    {"is_float", 1, isFloat, Takes::Value},
    {"is_const", 1, isConstant, Takes::Values},
    {"value", 1, [](const Term& call, const Bindings& b) { return valueOf(named(call, b), false); },
     Takes::Value},
    {"uses", 1,
     [](const Term& call, const Bindings& b) -> Datum {
       return Dim(static_cast<std::int64_t>(named(call, b)->getOutDegree()));
     },
     Takes::Value},
    {"size", 1, elementsCounted, Takes::Value},
    {"elements", 1, elementsKnown, Takes::Value},
    {"results", 1, resultsCounted, Takes::Value},
    {"largest", 1, largest, Takes::Values},
    {"smallest", 1, smallest, Takes::Value},
    {"is_sized", 1, isSized, Takes::Value},
    {"is_dequantized", 1, tested<isDequantized>, Takes::Value},
    {"is_safe_mask", 1, tested<isSafeMask>, Takes::Value},
    {"is_causal_mask", 1, tested<isCausalMask>, Takes::Value},
    {"has_equal_halves", 1, tested<hasEqualHalves>, Takes::Value},
    {"name", 1,
     [](const Term& call, const Bindings& b) -> Datum {
       return b[call.arguments[0].slot].def->name;
     },
     Takes::Operator},
    {"is_pointwise", 1, hasTrait<Trait::Pointwise>, Takes::Operator},
    {"is_commutative", 1, hasTrait<Trait::Commutative>, Takes::Operator},
    {"is_associative", 1, hasTrait<Trait::Associative>, Takes::Operator},
    {"is_reduction", 1, hasTrait<Trait::Reduces>, Takes::Operator},
    {"is_reshape", 1, hasTrait<Trait::KeepsElements>, Takes::Operator},
    {"has", 1, isThere, Takes::Optional},
    {"default", 2,
     [](const Term& call, const Bindings& b) { return evaluate(chosenBy(call, b), b); },
     Takes::Optional},
    {"when", 2, [](const Term& call, const Bindings& b) { return evaluate(chosenBy(call, b), b); },
     Takes::Optional},
    {"range", 2, rangeBetween},
    {"at", 2, elementsAt},
    {"join", 2, joined},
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
    {"==", 2, equality<true>, Takes::Any, true},
    {"!=", 2, equality<false>, Takes::Any, true},
    {"<", 2, order<0, false>, Takes::Any, true},
    {"<=", 2, order<0, true>, Takes::Any, true},
    {">", 2, order<1, false>, Takes::Any, true},
    {">=", 2, order<1, true>, Takes::Any, true},
    {"Add", 2, arithmetic<std::plus<>>},
    {"Sub", 2, arithmetic<std::minus<>>},
    {"Mul", 2, arithmetic<std::multiplies<>>},
    {"Div", 2, arithmetic<std::divides<>>},
    {"Neg", 1, arithmetic<std::multiplies<>>},
});

}  // namespace

const Function* functionNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kFunctions, name, &Function::name);
  return found == kFunctions.end() ? nullptr : found;
}

std::vector<std::string> functionNames() {
  std::vector<std::string> names;
  // The signs come last.
  for (const Function* each = kFunctions.data(); each->name != "and"; ++each)
    names.emplace_back(each->name);
  return names;
}

}  // namespace nom::rules::detail
