// Undoing a broadcast with standard operators.
#pragma once

#include "nomnigraph/Representations/Builder.h"

namespace nom::transforms {

/// Sums `gradient` over its leading axes, and over those where `size`, an int64 list, has a 1.
/// Adds nothing for an axis that is provably not broadcast. Throws a Refusal unless the rank of
/// `gradient` and the length of `size` are known.
repr::NodeRef sumToSize(repr::Builder& builder, repr::NodeRef gradient, repr::NodeRef size);

}  // namespace nom::transforms
