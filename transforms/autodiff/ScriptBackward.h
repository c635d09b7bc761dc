// Differentiates TorchScript as it is, with no types and no ranks.
#pragma once

#include <optional>

#include "Joint.h"

namespace nom::autodiff {

/// The joint module as a script. Empty where only the lowered script can be differentiated.
std::optional<Joint> jointScript(const repr::NNModule& script, const GradOptions& options);

/// `specializeUndefined` for a pair of scripts, both of which it lowers.
void specializeScripts(Gradient& pair, const std::vector<bool>& isDefined);

}  // namespace nom::autodiff
