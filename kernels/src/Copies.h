// Copying strided elements into contiguous memory. Strides are counted in elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::kernels {

/// Four elements of four bytes, which every 64-bit processor moves and shuffles at once.
using Quad [[gnu::vector_size(16)]] = std::uint32_t;

/// Transposes four by four elements of four bytes. Both steps are in elements.
inline void transposeFour(void* to, std::int64_t toStep, const void* from, std::int64_t fromStep) {
  const auto row = [&](int at) {
    Quad quad;
    std::memcpy(&quad, static_cast<const std::byte*>(from) + fromStep * 4 * at, sizeof quad);
    return quad;
  };
  const auto put = [&](int at, Quad quad) {
    std::memcpy(static_cast<std::byte*>(to) + toStep * 4 * at, &quad, sizeof quad);
  };
  const Quad ab = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5),
             cd = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5),
             abHigh = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7),
             cdHigh = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
  put(0, __builtin_shufflevector(ab, cd, 0, 1, 4, 5));
  put(1, __builtin_shufflevector(ab, cd, 2, 3, 6, 7));
  put(2, __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5));
  put(3, __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7));
}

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
/// Copies `count` elements of a space of two axes or more, from the one numbered `first` on.
void copyRange(std::byte* to, const std::byte* from, std::span<const std::int64_t> extents,
               std::span<const std::int64_t> strides, std::int64_t width, std::int64_t first,
               std::int64_t count);
/// Fills `result` with the elements of `source` that `shape`, `strides` and `offset` pick.
void copyStrided(TensorData& result, const TensorData& source, Shape shape, Shape strides,
                 std::int64_t offset = 0);

}  // namespace nom::kernels
