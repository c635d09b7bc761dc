// The grad:: helpers: composites for rules and `grad` statements, which work out what the language
// cannot, such as the padding of a transposed convolution. They leave only standard operators
// behind.
#pragma once

#include <vector>

#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::autodiff {

using repr::Builder;
using repr::NodeRef;
using Nodes = std::vector<NodeRef>;

inline constexpr std::string_view kHelperDomain = "grad";

/// Their bodies are built in the place of each call.
const repr::Registry& helpers();

// The pieces that they are made of. Of a forward value these read no more than its shape.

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

/// The length of a sequence's gradient, as an extent.
NodeRef elementsInSequence(Builder& e, NodeRef sequence);
/// The first `length` tensors.
NodeRef startOfSequence(Builder& e, NodeRef sequence, NodeRef length);
NodeRef emptySequence(Builder& e, DType dtype);

}  // namespace nom::autodiff
