// Sizes for a model's dynamic dimensions.
#pragma once

#include <cstdint>

#include "Ledger.h"
#include "Trials.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {

/// One size for each name, as `options` says, but those of `given` where it has the name.
Shapes firstShapes(const repr::NNModule& module, const SampleOptions& options, const Feeds& given);

/// Shapes near `start` on which the model runs, such as a mask that is as long as a cache and the
/// input together. If there are none within a budget, those on which it gets furthest.
Shapes solveShapes(const repr::NNModule& module, const Ledger& ledger, Shapes start,
                   const Feeds& given);

}  // namespace nom::transforms
