// Optimising under watch: the plain evaluator holds the result to the original.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

struct Verification {
  /// On how many sets of inputs the two whole models agreed. 0 if they could not be compared.
  std::size_t wholeRuns = 0;
  std::string whyNotWhole;
  /// The rewrites that were found right one by one: all are tried if there was no whole run, and
  /// otherwise those inside blocks, which a run may not enter.
  std::size_t verifiedSteps = 0;
  /// What nothing vouches for, each with its reason.
  std::vector<std::string> unverified;
};

/// Checks that `after` is what `options` should have made of `before`: on `data`, or else on seeded
/// random inputs at two sizes. If they differ, it replays the passes on copies of `before`, and
/// throws RulesAtFault for the first rewrite at fault. So passes must act the same each time.
Verification verify(const repr::NNModule& before, const repr::NNModule& after,
                    OptimizeOptions options, const Feeds& data = {});

}  // namespace nom::transforms
