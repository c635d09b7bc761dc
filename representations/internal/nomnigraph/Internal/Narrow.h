// Converting to and from the narrow element types, each of whose values a float32 holds exactly.
#pragma once

#include <span>

#include "nomnigraph/Representations/TensorData.h"

namespace nom {

/// The attributes of a Cast.
struct NarrowRounding {
  enum class Mode : std::uint8_t { Up, Down, Nearest };

  /// Whether what is too large for a float8 becomes its largest value, or else an infinity or a
  /// NaN.
  bool saturates = true;
  /// For float8e8m0. All other types round to nearest, ties to even.
  Mode mode = Mode::Up;
  /// Whether a number beyond an integer type loses its upper bits, as integers do. ONNX leaves open
  /// what such a float becomes; its reference gives 0.
  bool wraps = false;
};

float narrowAt(const TensorData& tensor, std::int64_t index);
void decodeNarrow(std::span<float> to, const TensorData& from);
/// Sets all elements of `to`.
void encodeNarrow(TensorData& to, std::span<const float> from, const NarrowRounding& rounding = {});
void encodeNarrow(TensorData& to, std::span<const double> from,
                  const NarrowRounding& rounding = {});

/// The least and the largest finite value of a narrow type, or of integers of up to 32 bits.
std::pair<double, double> rangeOf(DType dtype);

}  // namespace nom
