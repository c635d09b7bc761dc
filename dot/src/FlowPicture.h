// The picture of a module's control flow.
#pragma once

#include <string>

#include "nomnigraph/Converters/Pictures.h"

namespace nom::converters {

/// If the options ask for a neighbourhood, `near` is its nodes.
std::string drawControlFlow(const repr::NNModule& module, const PictureOptions& options,
                            const std::vector<repr::NodeRef>& near);

}  // namespace nom::converters
