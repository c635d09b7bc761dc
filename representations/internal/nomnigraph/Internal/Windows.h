// The geometry of sliding windows and of resizing, which meta functions and kernels must agree on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::repr {

/// How a window moves along one axis of an image.
struct WindowAxis {
  std::int64_t stride = 1, dilation = 1;
  /// The `pads` attribute; 0 wherever `auto_pad` is set.
  std::int64_t before = 0, after = 0;
};

/// One for each of the image's `count` axes. Throws for attributes that cannot be right; every
/// number that it returns is below 2^31.
std::vector<WindowAxis> windowAxes(const NeuralNetOperator& op, std::size_t count);
/// A list attribute of `count` numbers in [least, 2^31). Left out, they are all `least`.
Ints windowList(const NeuralNetOperator& op, const char* name, std::size_t count,
                std::int64_t least);

/// What a Resize does to one axis. Scales are floats, as the rounding of ONNX Runtime's shows.
struct ResizedAxis {
  Dim size;
  float scale = 1;
};

/// For a Resize of a ranked input. `scales` is null and `sizes` is empty where they are not given.
std::vector<ResizedAxis> resizedAxes(const NeuralNetOperator& op, const Dims& input,
                                     const TensorData* scales, const Dims& sizes);
/// The axis that a DFT runs along. Throws if it cannot.
std::size_t transformedAxis(std::int64_t axis, std::size_t rank);

/// The axes that a Resize's `roi`, `scales` and `sizes` speak of.
std::vector<std::size_t> listedAxes(const NeuralNetOperator& op, std::size_t rank);

}  // namespace nom::repr
