// Cuts the space of one run into tiles, and shares them among threads. A load that is neither
// contiguous along a row nor constant on it is gathered, a tile at a time, into the cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "TileKernel.h"
#include "nomnigraph/Internal/Kernel.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {

class Tiling {
 public:
  /// Without reductions, rows below `shortestRow` are run as one long row. The space is not empty.
  Tiling(const Program& program, const Binding& binding, std::int64_t shortestRow);

  /// For each load, whether the kernel has to step through it along a row.
  const std::vector<bool>& loadVaries() const { return loadVaries_; }
  /// Whether each row of each tile starts a multiple of 16 elements into a result.
  bool isAligned() const { return length_ % 16 == 0 || rows_ == 1; }

  /// `operands` are the group's, and `results` have the binding's shapes.
  void run(const TileKernel& kernel, std::span<const std::byte* const> operands,
           std::span<std::byte* const> results, const Context& context) const;

 private:
  struct Corner {
    std::int64_t row, column;
  };

  Stream locate(std::size_t load, const std::byte* operand, Corner corner, const Tile& tile,
                std::byte*& spare) const;
  /// Copies `count` elements of a load, in the space's order, from the one numbered `first` on.
  void gather(std::size_t load, std::byte* to, const std::byte* from, std::int64_t first,
              std::int64_t count) const;

  const Program& program_;
  const Binding& binding_;
  /// How many of the extents come before the row.
  std::size_t outerAxes_ = 0;
  /// `run_` rows follow each other at one step, along the last axis before the row.
  std::int64_t rows_ = 1, run_ = 1, length_ = 1;
  std::int64_t tileRows_ = 1, tileLength_ = 1, gatheredBytes_ = 0;
  std::vector<bool> loadVaries_, isGathered_;
};

}  // namespace nom::kernels
