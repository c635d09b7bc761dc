// Fusing pointwise operators and reductions.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

/// Other spellings of the same work, which let it fuse.
void respellForFusion(repr::Rewriter& rw);
std::vector<rules::StatementInfo> respellingSteps();

/// Replaces each largest fusible subgraph by a prim::FusionGroup, in one sweep. Without `join`,
/// each operator gets a group of its own.
void fuse(repr::Rewriter& rw, bool join);

}  // namespace nom::transforms
