// What comes just before or after a convolution, moved into its weights and attributes.
#pragma once

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

void addConvolutionRules(rules::RuleSet& rules);
/// The one of them that lets a convolution do the padding before it.
const rules::RuleSet& paddingRule();

}  // namespace nom::transforms
