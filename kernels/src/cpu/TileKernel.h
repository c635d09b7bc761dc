// A kernel program, ready to run on a tile: some rows of the space, or a stretch of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nom::kernels {

/// Where a load or a store finds a tile. Along a row it is contiguous, or else one element.
struct Stream {
  std::byte* start = nullptr;
  /// In bytes.
  std::int64_t rowStep = 0;
};

struct Tile {
  /// Neither is 0. A program with reductions gets whole rows.
  std::int64_t rows = 0, length = 0;
  /// The loads, and then the stores. No store overlaps a load: an element may be computed twice.
  std::span<const Stream> streams;
  /// Aligned to 64 bytes.
  std::byte* scratch = nullptr;
};

/// One is made for each choice of the loads that change along a row. Many threads may run it.
class TileKernel {
 public:
  virtual ~TileKernel() = default;
  virtual std::int64_t scratchBytes(std::int64_t length) const = 0;
  virtual void run(const Tile& tile) const = 0;
};

/// Rounds up to whole cache lines.
constexpr std::int64_t inLines(std::int64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace nom::kernels
