// From the names in GradOptions to the values that they stand for.
#pragma once

#include <string>
#include <unordered_set>

#include "nomnigraph/Internal/Helpers.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::autodiff {

/// The inputs and constants whose gradients are wanted. By default those are not the `frozen` ones.
Nodes pickWanted(const repr::NNModule& module, const GradOptions& options,
                 const std::unordered_set<std::string>& frozen);
/// The places of the outputs that get a cotangent.
std::vector<std::size_t> pickSeeded(const repr::NNModule& module, const GradOptions& options);
/// The inputs that a script says need no gradient.
std::unordered_set<std::string> frozenInputs(const repr::NNModule& module);

}  // namespace nom::autodiff
