// Copying strided elements into contiguous memory. Strides are counted in elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::kernels {

/// A matrix in memory. It is not empty.
struct Strided {
  const std::byte* start;
  std::int64_t rows, columns, rowStep, columnStep;
};

/// As `memcpy`, but one element costs no call. Returns the end of what it wrote.
inline std::byte* copyBytes(std::byte* to, const std::byte* from, std::int64_t count) {
  switch (count) {
    case 0: break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, static_cast<std::size_t>(count));
  }
  return to + count;
}

/// Copies `count` elements of `width` bytes that lie `stride` apart.
void copyRow(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t stride,
             std::int64_t width);
void copyMatrix(std::byte* to, const Strided& from, std::int64_t width);
/// Fills `result` with the elements of `source` that `shape`, `strides` and `offset` pick.
void copyStrided(TensorData& result, const TensorData& source, Shape shape, Shape strides,
                 std::int64_t offset = 0);

}  // namespace nom::kernels
