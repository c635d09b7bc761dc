// Making fixed sizes of a model's inputs dynamic.
#pragma once

#include "nomnigraph/Transformations/Edit.h"

namespace nom::transforms {

/// Also frees the Reshapes that spell those sizes out. Throws if the model then fails on another
/// size.
void makeDynamic(repr::NNModule& module, const std::vector<EditOptions::Axis>& axes);

/// Has all that operators make found again from the inputs. `before` gets each operator first.
void inferAfresh(repr::NNModule& module, const std::function<void(repr::NodeRef op)>& before = {});

}  // namespace nom::transforms
