// Each operator at least once, with what ONNX Runtime gives for the same expression. For what only
// the newest opsets have, the values are those of ONNX's reference.
#pragma once

#include "support/Modules.h"

namespace nom::test {

struct KnownValue {
  const char* expression;
  const char* type;
  std::vector<double> elements;
  /// Without any, there are `x f32[2,3]` and `i i64[2,3]`.
  const char* inputs = nullptr;

  repr::NNModule module() const;
  Feeds feeds() const;
};

const std::vector<KnownValue>& knownValues();

}  // namespace nom::test
