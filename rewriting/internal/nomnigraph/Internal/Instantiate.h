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

}  // namespace nom::rules::detail
