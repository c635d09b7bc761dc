// Weights and arithmetic in float16, but for what would overflow or vanish there.
#pragma once

#include <string>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {

struct Float16Report {
  struct Kept {
    /// The operator's kind, the operator itself, and why it stays in float32.
    std::string name, place, why;
  };
  std::size_t converted = 0;
  std::vector<Kept> kept;
  /// For each output: the length of its change over its own length.
  std::vector<std::pair<std::string, double>> errors;
  /// Why the model could not be run, so that there are no errors; or "".
  std::string whyNotRun;
};

/// Inputs and outputs keep their types, and calls of the model's functions are replaced by their
/// bodies. The model is run on `data`, or else on made-up inputs, to see how large its values are.
Float16Report convertToFloat16(repr::Rewriter& rw, const Feeds& data = {});

}  // namespace nom::transforms
