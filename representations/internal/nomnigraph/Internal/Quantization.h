// What kernels, gradients and checks need to know of the quantised operators.
#pragma once

#include "nomnigraph/Representations/Builder.h"

namespace nom::repr {

// A pair is a DequantizeLinear of the result of a QuantizeLinear. Its gradient is by convention
// that of the same map without the rounding.

/// The slope of the pair that ends in `dequantized`, for each element: 0 where it saturates.
Val slopeOfPair(Builder& builder, NodeRef dequantized);
/// Puts in the place of each pair the function that has that slope.
void removeRounding(NNModule& module);

/// How Pack and Unpack lay out their codes: `group` digits of a `radix` share `width` bits.
struct Packing {
  /// Throws if the attributes describe none.
  explicit Packing(const NeuralNetOperator& op);

  Dim wordsFor(const Dim& codes, DType word) const;

  std::int64_t radix = 0, group = 1, width = 0;
  /// `radix` to the power of `group`.
  std::int64_t limit = 1;
};

/// A format of DequantizePacked, whose blocks hold so many elements in so many bytes.
struct BlockFormat {
  std::string_view name;
  std::int64_t elements = 0, bytes = 0;
};
/// Throws if the operator names none.
const BlockFormat& blockFormatOf(const NeuralNetOperator& op);

}  // namespace nom::repr
