// The rewrites that every pipeline starts with.
#pragma once

#include "Folding.h"

namespace nom::transforms {

/// Drops no-ops, folds constants and merges duplicates, until none of these has anything to do.
void clean(repr::Rewriter& rw, Folding folding, std::size_t limit = kFoldLimit);
std::vector<rules::StatementInfo> cleaningSteps();

}  // namespace nom::transforms
