// The picture of a module's control flow.
#pragma once

#include <string>

#include "nomnigraph/Converters/Pictures.h"

namespace nom::converters {

std::string drawControlFlow(const repr::NNModule& module, const PictureOptions& options);

}  // namespace nom::converters
