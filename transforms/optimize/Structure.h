// Sequences and branches whose course is known ahead.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

/// A sequence of known parts that is only read at known positions is a Split, which fuses.
void splitInPlace(repr::Edit& edit, repr::NodeRef op);

/// Returns whether the operator was an If with a constant condition, and is now its branch.
bool takeKnownBranch(repr::Rewriter& rw, repr::NodeRef op);
Pass takeKnownBranches();
Pass splitSequences();

}  // namespace nom::transforms
