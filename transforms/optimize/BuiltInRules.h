// The rules of the `.rules` files in this folder.
#pragma once

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

const rules::RuleSet& noOpRules();
/// With those of Convolutions.h.
const rules::RuleSet& simplifyingRules();
/// The one of those that moves a Pad into a convolution.
const rules::RuleSet& paddingRule();

}  // namespace nom::transforms
