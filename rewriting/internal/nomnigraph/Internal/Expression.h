// Guards, and the arithmetic that gives a result its attributes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nomnigraph/Internal/Bindings.h"

namespace nom::rules::detail {

/// What an expression comes to. `std::monostate` is unknown, and stays so under `not`.
using Datum = std::variant<std::monostate, bool, Dim, double, std::string, DType, Dims,
                           repr::Floats, repr::NodeRef>;

struct Function {
  std::string_view name;
  std::size_t arity;
  Datum (*evaluate)(const Term& call, const Bindings& bindings);
  /// What its first argument must name. `Values` is one value or a list of them, and `Optional` is
  /// anything that a match may leave without a meaning.
  enum class Takes : std::uint8_t { Any, Value, Values, Operator, Optional } takes = Takes::Any;
  bool isComparison = false;
};

const Function* functionNamed(std::string_view name);
std::vector<std::string> functionNames();

Datum evaluate(const Term& term, const Bindings& bindings);
/// What `default(a, b)` or `when(a, b)` stands for. Any other term is itself.
const Term& chosenBy(const Term& term, const Bindings& bindings);
/// Whether a guard is known to hold.
bool holds(const Term& guard, const Bindings& bindings);
/// The part of a guard that does not hold, and the values in it.
std::pair<std::string, std::string> whyNot(const Term& guard, const Bindings& bindings);

/// The largest absolute value of the elements, or 0 if there are none. A NaN counts as infinite.
double largestIn(const TensorData& data);

/// A small constant as an attribute: a number, or a list of them. No value for any other.
repr::AttributeValue attributeFrom(const TensorData& data);
/// Throws a Refusal if the expression is not known. A name may stand for no value at all.
repr::AttributeValue evaluateAttribute(const Term& term, repr::AttributeKind kind,
                                       const Bindings& bindings);

}  // namespace nom::rules::detail
