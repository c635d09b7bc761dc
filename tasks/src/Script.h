// What `nom opt` does for IR text, before its passes and after them.
#pragma once

#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::tasks {

struct OptRequest {
  const Feeds& samples;
  /// 0 if none was asked for.
  int opset;
  bool isForOnnx, verifies;
  repr::Listener* listener;
};

/// Lowers TorchScript, unless it is only read and printed. Throws if ONNX is to be written and an
/// input would have no type or rank.
repr::Report prepareForOpt(repr::NNModule& module, const transforms::OptimizeOptions& options,
                           const OptRequest& request);

/// ONNX wants a rank for each output. One that depends on a branch or a loop is declared as the
/// samples have it; this comes after all passes, so that no rewrite relies on it.
void declareOutputRanks(repr::NNModule& module, const Feeds& samples, bool isForOnnx);

}  // namespace nom::tasks
