// A MatMul as a list of plain matrix products.
#pragma once

#include <cstdint>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::kernels {

/// `count` products of an m by k matrix and a k by n one, whose results follow each other.
struct Products {
  /// The shapes must be ones that MatMul's meta function accepts.
  Products(Shape a, Shape b);

  /// Where the operands of one product start.
  std::int64_t offsetOfA(std::int64_t product) const;
  std::int64_t offsetOfB(std::int64_t product) const;

  std::int64_t m = 0, k = 0, n = 0, count = 0;
  /// The merged batch axes, and then one of size 1.
  Shape batch, stridesOfA, stridesOfB;
};

}  // namespace nom::kernels
