// A module after rules or the optimiser, held to the results of the original.
#pragma once

#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Verify.h"
#include "support/Modules.h"

namespace nom::test {

inline repr::NNModule verifiedRewrite(const repr::NNModule& original,
                                      const transforms::OptimizeOptions& options = {}) {
  repr::NNModule module = original.copy();
  transforms::optimize(module, options);
  checkWellFormed(module);
  CHECK(transforms::verify(original, module, transforms::optimizePipeline(options)).wholeRuns > 0);
  return module;
}

inline repr::NNModule afterOwnRules(std::string_view text, std::string_view inputs,
                                    std::string_view outputs) {
  return verifiedRewrite(moduleOf(inputs, outputs),
                         {.rules = rules::parseRules(text), .passes = {"clean", "rules"}});
}

/// The operators in order, as in "Neg Conv".
inline std::string sequenceOf(const repr::NNModule& module) {
  return join(operatorNames(module), " ");
}

/// A constant of this shape whose elements all differ, between -1 and 1.
inline std::string someWeights(const Shape& shape, int seed = 0) {
  return fmt::format("Sin(Reshape(Cast(Range({}, {}, 1), to=float32), {}))", 1 + seed,
                     1 + seed + elementCount(shape), nom::toString(shape));
}

}  // namespace nom::test
