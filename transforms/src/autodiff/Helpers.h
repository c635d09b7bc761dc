// The grad:: helpers: functions for `grad` statements, which work out what the language cannot,
// such as the padding of a transposed convolution. They leave only standard operators behind.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::autodiff {

inline constexpr std::string_view kHelperPrefix = "grad::";

/// Null if there is none. Its body is to be built in the place of the call.
const repr::OpDef* helperNamed(std::string_view name);
std::vector<std::string> helperNames();

}  // namespace nom::autodiff
