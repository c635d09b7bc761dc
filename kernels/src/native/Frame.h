// What generated code is given: its one argument, on the caller's stack.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/TileKernel.h"

namespace nom::kernels::native {

struct alignas(64) Frame {
  static constexpr std::size_t kMostStreams = 63, kSlotBytes = 12288;

  std::int64_t rows, length;
  /// The loads, the stores, and then the rows that one pass keeps for another.
  std::array<Stream, kMostStreams> streams;
  /// Vectors: the values that hold for a whole row, and those that found no register.
  std::array<std::byte, kSlotBytes> slots;
};

/// The caller fills in these two slots: all ones in the lanes of a row's last, partial vector, and
/// the row's length in each lane.
inline constexpr std::uint32_t kTailSlot = 0, kLengthSlot = 1, kFirstFreeSlot = 2;

}  // namespace nom::kernels::native
