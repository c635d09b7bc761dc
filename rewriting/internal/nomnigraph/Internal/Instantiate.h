// Builds the result of a rule, or the body of an `op`.
#pragma once

#include <span>
#include <vector>

#include "nomnigraph/Internal/Bindings.h"

namespace nom::rules::detail {

/// One value for each of `like`, whose element types bare numbers take. A single operator stands
/// for as many results. Throws a Refusal where that cannot be built.
std::vector<repr::NodeRef> instantiate(std::span<const Term> results, const Bindings& bindings,
                                       repr::Builder& builder, std::span<const repr::NodeRef> like);

/// An operand that is a value or else, if that is null, a number, a list or a tensor.
struct Argument {
  repr::NodeRef value;
  repr::AttributeValue literal;
};

/// Makes constants of the literals, with the element types that they would have in a rule's result.
/// One that has no value is an operand that is left out.
std::vector<repr::NodeRef> operandsOf(const repr::OpDef& def, std::span<const Argument> arguments,
                                      repr::Builder& builder, repr::NodeRef like);

}  // namespace nom::rules::detail
