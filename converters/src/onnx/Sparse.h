// Sparse initializers. A file keeps them as they are, and only a run needs all their elements.
#pragma once

#include "Tensors.h"

namespace nom::onnx {

struct SparseTensor {
  /// Throws if the indices do not fit the values and the shape.
  TensorData dense() const;

  std::string name;
  /// `indices` has an offset for each value, or a row of coordinates.
  TensorData values, indices;
  Shape shape;
};

SparseTensor decodeSparseTensor(std::string_view message, Source& source);

}  // namespace nom::onnx
