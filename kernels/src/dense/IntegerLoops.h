// The innermost loops of products of 8-bit integers. All give the exact sums, modulo 2^32.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace nom::kernels::dense {

/// A panel has this many columns of B. For each four rows it holds the four bytes of each column.
inline constexpr std::int64_t kIntegerPanel = 64;
inline constexpr std::int64_t kIntegerRows = 6;

/// Up to kIntegerRows rows of A, times one panel.
struct IntegerTile {
  /// Each row has `quads` times four bytes, and follows the one before.
  const std::uint8_t* a = nullptr;
  const std::int8_t* panel = nullptr;
  std::int64_t rows = 0, quads = 0;
  /// Each sum loses a[0] * b[0] + a[1] * b[1], of its row's `ofRows` and its column's `ofColumns`.
  std::array<const std::uint32_t*, 2> ofRows{}, ofColumns{};
  /// Gets the first `columns` sums of each row, `step` apart.
  std::int32_t* c = nullptr;
  std::int64_t columns = 0, step = 0;
};

struct IntegerLoop {
  std::string_view name;
  void (*multiply)(const IntegerTile&) = nullptr;
};

/// Those that this processor can run, the quickest first.
std::span<const IntegerLoop> integerLoops();

}  // namespace nom::kernels::dense
