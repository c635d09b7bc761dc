// Where the time of a run goes, in terms of the model's own operators.
#pragma once

#include <utility>
#include <vector>

#include "nomnigraph/Runtime/Executable.h"

namespace nom::tasks {

/// Compiles and runs the module. A kernel that does the work of several operators counts for the
/// product or convolution among them, or else for the last. Inputs that `data` lacks are made up.
std::vector<std::pair<repr::NodeRef, double>> timesOf(const repr::NNModule& module,
                                                      const rules::RuleSet& rules,
                                                      const Feeds& data);

}  // namespace nom::tasks
