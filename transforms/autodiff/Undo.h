// The pieces that backward code is made of. Of a forward value these read no more than its shape.
#pragma once

#include <vector>

#include "nomnigraph/Internal/Inference.h"

namespace nom::autodiff {

using repr::Builder;
using repr::NodeRef;
using Nodes = std::vector<NodeRef>;

/// `then` where a < b, and else `otherwise`.
NodeRef ifLess(Builder& e, NodeRef a, NodeRef b, NodeRef then, NodeRef otherwise);
/// The gradient that stands for nothing, of a tensor or a sequence.
NodeRef zerosLike(Builder& e, NodeRef x);

/// Undoes a broadcast to `size`, an int64 list, whether or not ranks are known.
NodeRef sumToSize(Builder& e, NodeRef gradient, NodeRef size);
/// The same, but adds nothing for an axis that is provably not broadcast. Throws a Refusal unless
/// the rank of `gradient` and the length of `size` are known.
NodeRef sumToKnownSize(Builder& e, NodeRef gradient, NodeRef size);

/// Zeros in the shape `size`, plus `updates` at `indices` along an axis.
NodeRef scatterAdd(Builder& e, NodeRef size, NodeRef indices, NodeRef updates, std::int64_t axis);

}  // namespace nom::autodiff
