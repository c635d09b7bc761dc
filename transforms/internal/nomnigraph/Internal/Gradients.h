// What autodiff knows of an operator, for the manual's table.
#pragma once

#include "nomnigraph/Representations/Operators.h"

namespace nom::autodiff {

/// By a built-in `grad` statement or by the driver itself, rather than through a body.
bool hasOwnGradient(const repr::OpDef& def);

}  // namespace nom::autodiff
