// The phases between a model and its kernels.
#pragma once

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

struct OptimizeOptions;

/// False for the pass "none", under which a script stays as it was read.
bool runsAnyPass(const OptimizeOptions& passes);

/// Gives the unknown operators that an `op` statement of `rules` defines that meaning.
void adoptOperators(repr::Rewriter& rw, const rules::RuleSet& rules);

/// Replaces composites by their bodies, and computes what can be computed ahead of a run. A
/// composite whose body depends on a rank that is not known stays, and is expanded as it runs.
void lower(repr::Rewriter& rw);

/// For the CPU: gives float32 products, convolutions and pools their dense forms (see Dense.h).
/// With `join`, those take in the transposes, biases, residuals and clamps around them.
void formDenseKernels(repr::Rewriter& rw, bool join = true);

/// Replaces each largest fusible subgraph by a prim::FusionGroup, in one sweep. Without `join`,
/// each operator gets a group of its own.
void fuse(repr::Rewriter& rw, bool join = true);

}  // namespace nom::transforms
