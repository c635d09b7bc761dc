// From TorchScript, as IR text gives it, to a module of standard operators.
//
// Numbers become tensors of rank 0, an `int[]` one of rank 1, and a returned tuple its elements.
// Types are promoted as in PyTorch. An in-place operator is made functional where no other value
// could show the change. All else is refused, with the operator's name and line.
#pragma once

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

struct ScriptOptions {
  /// They give inputs the element types and ranks that the text leaves open. An input with neither
  /// is float32 of any rank, which not every operator can take.
  Feeds samples;
  /// Takes their sizes too. Otherwise sizes stay dynamic, unless the graph needs them to be known,
  /// as `squeeze` does.
  bool fixSizes = false;
  /// 13 or later.
  int opset = repr::NNModule::kDefaultOpset;
  /// Is told of the steps that `prepareScript` makes before lowering.
  repr::Listener* listener = nullptr;
};

/// Whether the module is TorchScript that has not been lowered.
bool isScript(const repr::NNModule& module);

/// A new module; throws if `script` is none.
repr::NNModule lowerScript(const repr::NNModule& script, const ScriptOptions& options = {});



/// Readies a module for `optimize`. A script first meets the user's rules as it was read, unless it
/// changes a value in place, and is then lowered. Any other module only takes missing input types
/// from the samples. Returns what the rules did.
repr::Report prepareScript(repr::NNModule& module, const OptimizeOptions& passes,
                           const ScriptOptions& options = {});

}  // namespace nom::transforms
