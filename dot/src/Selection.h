// Which operators a picture shows.
#pragma once

#include <vector>

#include "nomnigraph/Converters/Pictures.h"

namespace nom::converters {

/// Whether a value has so many users that it is drawn again beside each. Its edges would cross the
/// whole picture, and are what makes a layout slow.
bool isShared(repr::NodeRef value);

/// For each node's id: whether it is an operator to show.
std::vector<bool> selectOperators(const repr::NNModule& module, const PictureOptions& options);

}  // namespace nom::converters
