// The passes between a model and its kernels.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

/// What `compilePipeline` gives. Without `join`, each operator gets a kernel of its own.
Pipeline loweringPipeline(const rules::RuleSet& rules, Device device, bool join = true);

}  // namespace nom::transforms
