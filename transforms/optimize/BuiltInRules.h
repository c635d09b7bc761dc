// The rules of the `.rules` files in this folder.
#pragma once

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

const rules::RuleSet& noOpRules();
/// With those of Convolutions.h.
const rules::RuleSet& simplifyingRules();

}  // namespace nom::transforms
