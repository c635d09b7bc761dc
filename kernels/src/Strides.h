// Walking tensors by strides, which are counted in elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::kernels {

inline std::int64_t ceilDiv(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The bytes of one element, signed as strides are.
inline std::int64_t widthOf(DType type) { return static_cast<std::int64_t>(sizeOf(type)); }

Shape contiguousStrides(const Shape& shape);
/// The strides with which a tensor is read as one of the rank of `to`: 0 where it is broadcast.
Shape broadcastStrides(const Shape& shape, const Shape& strides, const Shape& to);
/// Drops the axes of size 1, and merges neighbours that each list of strides walks as one.
/// Leaves at least one axis.
void mergeAxes(Shape& shape, std::span<Shape* const> strides);

/// The offset of the row with this number. A row is the last axis.
inline std::int64_t rowOffset(std::span<const std::int64_t> shape,
                              std::span<const std::int64_t> strides, std::int64_t row) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size() - 1; axis-- > 1;) {
    offset += row % shape[axis] * strides[axis];
    row /= shape[axis];
  }
  return shape.size() > 1 ? offset + row * strides[0] : 0;
}

/// The product of the sizes from axis `first` up to but without `end`.
inline std::int64_t sizeBetween(const Shape& shape, std::size_t first, std::size_t end) {
  return elementCount(std::span(shape).subspan(first, end - first));
}

}  // namespace nom::kernels
