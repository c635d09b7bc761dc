// Computing ahead of a run what is known ahead.
#pragma once

#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

enum class Folding : std::uint8_t {
  /// Only what every runtime would compute to the same bits.
  Exact,
  /// Whatever does not make the file larger.
  ForFile,
  /// Also a second arrangement of a weight that is still needed as it is.
  ForRun,
};

/// Replaces the operators whose results are known ahead, and sharpens all types on the way.
/// Results of up to `limit` bytes are folded even if the file grows.
Pass foldConstants(Folding folding, std::size_t limit = kFoldLimit);

/// A builder that computes at once what is small and has constant operands, so that an axis or a
/// condition is known while building goes on. It spells out a composite that the opset lacks.
repr::Builder foldingBuilder(const repr::Builder& builder);

}  // namespace nom::transforms
