// Finds equal constants and equal operators by their hashes.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

Pass mergeDuplicates();

}  // namespace nom::transforms
