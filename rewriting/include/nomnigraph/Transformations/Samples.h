// Made-up inputs, for checking and timing a model that comes with none.
#pragma once

#include <cstdint>

#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {

struct SampleOptions {
  /// The first dynamic dimension gets this size and, with `varySizes`, each further one 1 more.
  std::int64_t size = 2;
  bool varySizes = true;
  std::uint64_t seed = 0;
  /// Runs the model, and changes the sizes on which it fails, such as the length of a mask.
  bool fitSizes = false;
};

/// `given`, and seeded random values for each input that has neither a value there nor a default.
/// Floats are normally distributed. Integers that index a table stay inside it; others are 0 or 1.
/// Throws for an input whose type or rank is unknown.
Feeds sampleInputs(const repr::NNModule& module, const SampleOptions& options = {},
                   Feeds given = {});

}  // namespace nom::transforms
