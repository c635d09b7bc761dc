// Sequences and branches whose course is known ahead.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

Pass takeKnownBranches();
Pass splitSequences();

}  // namespace nom::transforms
