// For kernels that work along one axis at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "Kernels.h"
#include "Strides.h"

namespace nom::kernels {

/// A tensor seen as [outer, size, inner]. A lane is the `size` elements along the middle axis.
struct Lanes {
  Lanes(const Shape& shape, std::size_t axis)
      : outer(sizeBetween(shape, 0, axis)),
        size(shape[axis]),
        inner(sizeBetween(shape, axis + 1, shape.size())) {}

  std::int64_t count() const { return outer * inner; }
  /// Where a lane starts. Its elements lie `inner` apart.
  std::int64_t start(std::int64_t lane) const { return lane / inner * size * inner + lane % inner; }

  std::int64_t outer, size, inner;
};

inline Shape withSize(Shape shape, std::size_t axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

/// In `pickAlong`: a position outside the tensor.
inline constexpr std::int64_t kOutside = -1;

/// The positions of one axis that `sources` lists, with the one element of `fill` for kOutside.
TensorData pickAlong(const TensorData& tensor, std::size_t axis,
                     std::span<const std::int64_t> sources, const TensorData& fill,
                     const Context& context);

/// Calls `visit(T{})` for a 64-bit type T that holds every value of `dtype`. Three instantiations
/// then serve all element types.
template <typename Visit>
void dispatchWide(DType dtype, const Visit& visit) {
  if (isFloating(dtype)) return visit(double{});
  if (dtype == DType::UInt64) return visit(std::uint64_t{});
  visit(std::int64_t{});
}

}  // namespace nom::kernels
