// Converting and comparing what expressions come to.
#pragma once

#include <optional>

#include "nomnigraph/Internal/Expression.h"

namespace nom::rules::detail {

using Truth = std::optional<bool>;

Datum fromTruth(Truth truth);
Truth truthOf(const Datum& datum);
Datum fromAttribute(const repr::AttributeValue& value);
/// A constant whose elements are all equal counts as that one number.
Datum valueOf(repr::NodeRef value, bool asList);

bool isList(const Datum& datum);
std::vector<Datum> itemsOf(const Datum& list);
/// Unknown unless all are sizes, or all are numbers.
Datum listFrom(const std::vector<Datum>& items);
/// The elements of two lists side by side. A number stands for a list that holds nothing else.
/// Nothing if the lengths differ.
std::optional<std::vector<std::pair<Datum, Datum>>> pairsOf(const Datum& a, const Datum& b);

std::optional<double> numberOf(const Datum& datum);
std::optional<repr::Ints> intsOf(const Datum& datum);
std::optional<DType> typeOf(const Datum& datum);

/// Of lists, these hold if they do for all elements.
Truth equal(const Datum& a, const Datum& b);
Truth less(const Datum& a, const Datum& b, bool orEqual);

/// Where a number is wanted, a constant stands for its value.
Datum argument(const Term& call, std::size_t index, const Bindings& bindings);
/// The value that a call's first argument names.
repr::NodeRef named(const Term& call, const Bindings& bindings);

std::string show(const Datum& datum);

}  // namespace nom::rules::detail
