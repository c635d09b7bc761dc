// Matrix products of 8-bit integers with zero points, whose sums are exact.
#pragma once

#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels::dense {

struct IntegerFactor {
  TensorData elements;
  /// Empty, or one element, or one for each row of the left factor or column of the right one.
  TensorData zeroPoints;
};

struct PackedIntegers;

/// What MatMulInteger gives for operands that its meta function accepts, and for which it gives
/// `shape`. `packed` is null, or `b` as it was packed ahead.
TensorData integerProduct(const IntegerFactor& a, const IntegerFactor& b,
                          const PackedIntegers* packed, const Shape& shape, const Context& context);

}  // namespace nom::kernels::dense
