// Loops over float32 in the widest vectors that the processor has.
#pragma once

#include "program/ScalarLoops.h"

namespace nom::kernels {

/// The same results as `scalarLoop`, but for the last places of functions such as Exp.
Loop quickestLoop(Opcode opcode, DType operand, DType result);

/// Adds floats to as many doubles, which are its result.
Loop summingLoop();

/// A part of a row of attention, on its way from products to the weights of the values.
struct Scores {
  /// There must be room to fill the last vector, of up to 16 lanes.
  float* values = nullptr;
  /// It is added after scaling and capping. It may be null.
  const float* mask = nullptr;
  std::size_t count = 0;
  float scale = 1, softcap = 0;
};

/// Raises `most` to the largest score, and replaces each by exp(score - most). Returns their sum.
using Soften = float (*)(const Scores& scores, float& most);
Soften softenLoop();

}  // namespace nom::kernels
