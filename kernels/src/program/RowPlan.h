// The order in which a back end works through one row. What needs the result of a reduction waits
// for the next pass over the row; a program without reductions has one pass.
#pragma once

#include <cstdint>
#include <vector>

#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {

struct RowPlan {
  using Indices = std::vector<std::uint32_t>;

  /// Each list is in the program's order.
  struct Pass {
    /// The instructions that do not change along the row, and come before the loop.
    Indices once;
    /// The instructions of the loop.
    Indices each;
    /// The values that the loop keeps for a later pass, and those that it takes from an earlier
    /// one.
    Indices kept, recalled;
    Indices reductions;
    /// Into `Program::stores`. Those that are per row are in no pass, and come after the last.
    Indices stores;

    bool hasLoop() const { return !reductions.empty() || !stores.empty(); }
  };

  /// Unless it `keeps` them, a pass computes again what an earlier one had.
  RowPlan(const Program& program, const std::vector<bool>& loadVaries, bool keeps);

  /// For each instruction, whether it changes along the row.
  std::vector<bool> varies;
  std::vector<Pass> passes;
};

}  // namespace nom::kernels
