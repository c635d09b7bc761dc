// The host's side of the operators that are in no fused group.
#pragma once

#include <string_view>
#include <unordered_map>

#include "Session.h"
#include "Strides.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels::cuda {

struct DeviceOperator {
  /// Returns false to leave this call to the CPU, which also has the errors for odd operands.
  bool (*run)(Call& call);
  /// How many operands are data. Those after them are settings, which the host reads.
  std::size_t dataOperands = SIZE_MAX;
  bool usesBlas = false;
};
using DeviceOperators = std::unordered_map<std::string_view, DeviceOperator>;

void addMovement(DeviceOperators& table);
void addIndexing(DeviceOperators& table);
void addReductions(DeviceOperators& table);
void addProducts(DeviceOperators& table);
void addImages(DeviceOperators& table);

/// Copies the positions of one axis that `sources` lists, all of which must be in range.
void pickAlong(Call& call, DType type, Address from, const Shape& shape, std::size_t axis,
               const repr::Ints& sources, Address to);

/// Nothing for more than three axes, or for sizes beyond 32 bits. The shapes are the images' alone.
std::optional<Sliding> slidingOf(const Shape& image, const Shape& kernel, const Shape& grid,
                                 std::span<const repr::WindowAxis> axes);
inline Shape imageOf(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

/// A whole tensor that lies at `start`.
inline Strided dense(Address start, const Shape& shape) {
  return {start, contiguousStrides(shape)};
}
inline Address advanced(Address start, DType type, std::int64_t elements) {
  return start + static_cast<Address>(elements * widthOf(type));
}

}  // namespace nom::kernels::cuda
