// Cuts the space of one run into tiles, and shares them among threads. A load that a kernel cannot
// read in place is gathered, a tile at a time, into the cache.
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
  enum class Reading : std::uint8_t {
    InPlace,
    Gathered,
    /// It repeats so soon that all tiles are the same.
    GatheredOnce,
    /// One element for each row.
    GatheredByRow
  };
  struct Source {
    Reading reading = Reading::InPlace;
    /// In bytes, into the scratch memory.
    std::int64_t gatheredAt = 0;
  };

  /// Lets tiles go on across all the outer axes, if that takes only gathering by row.
  void joinRuns();
  /// Cuts the one long row where the loads with a short period start again.
  void alignToPeriods();
  Stream locate(std::size_t load, const std::byte* operand, Corner corner, const Tile& tile,
                std::byte* scratch) const;

  const Program& program_;
  const Binding& binding_;
  /// How many of the extents come before the row.
  std::size_t outerAxes_ = 0;
  /// A tile lies within a run of rows, which follow each other at one step.
  std::int64_t rows_ = 1, run_ = 1, length_ = 1;
  std::int64_t tileRows_ = 1, tileLength_ = 1, gatheredBytes_ = 0;
  std::vector<bool> loadVaries_;
  std::vector<Source> sources_;
};

}  // namespace nom::kernels
