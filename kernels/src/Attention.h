// What the back ends that take Attention whole have in common.
#pragma once

#include "AttentionSizes.h"
#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels {

namespace attention {
enum Operand : std::uint8_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };
}

/// With the strides of the keys and values as they are given, without the cache. Throws if the
/// operands do not fit together, and gives nothing if they broadcast in a way that no kernel takes.
std::optional<AttentionSizes> attentionSizesOf(KernelCall& call);

/// The strides of keys or values of this head size, once they are joined with their cache.
AttentionSizes::Strides stridesOfCache(const AttentionSizes& sizes, std::int64_t size);

}  // namespace nom::kernels
