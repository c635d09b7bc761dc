// Which operators have to stay in float32.
#pragma once

#include <string>
#include <unordered_map>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::transforms {

/// For each such operator, why.
using Hazards = std::unordered_map<repr::NodeRef, std::string>;

/// From the operators and the constants alone.
Hazards hazardsByAnalysis(const repr::NNModule& module);
/// Runs the module, adds the operators whose values float16 cannot hold, and returns the outputs.
std::vector<TensorData> addHazardsOnData(const repr::NNModule& module, const Feeds& feeds,
                                         Hazards& hazards);

}  // namespace nom::transforms
