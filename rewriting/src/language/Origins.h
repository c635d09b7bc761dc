// What is known of a value's elements, from a constant or from the operators that make it.
#pragma once

#include "nomnigraph/Representations/Queries.h"

namespace nom::rules::detail {

/// Whether it comes from a DequantizeLinear, through nothing but transposes and reshapes.
bool isDequantized(repr::NodeRef value);

/// Of a mask that is added to scores: whether each row leaves some score as it is, or nearly so, or
/// else is all -inf. Then it does not matter how the sum is rounded.
bool isSafeMask(repr::NodeRef mask);
/// Whether it is a constant that hides just the keys after each query, the queries being the last.
bool isCausalMask(repr::NodeRef mask);

/// Whether the second half of its last axis repeats the first.
bool hasEqualHalves(repr::NodeRef value);

}  // namespace nom::rules::detail
