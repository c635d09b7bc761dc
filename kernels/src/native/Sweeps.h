// The steps of each pass over a row.
#pragma once

#include <cstdint>
#include <vector>

#include "Assembler.h"

namespace nom::kernels::native {

struct Sweeps {
  std::vector<Sweep> sweeps;
  /// The slots that they take, and the rows that one keeps for another, each a stream after the
  /// stores.
  std::uint32_t slots = 0, keptRows = 0;
};

/// Each running total holds a register for the whole of its pass.
inline constexpr int kMostTotals = 8;

Sweeps planSweeps(const Program& program, const std::vector<bool>& loadVaries, int lanes,
                  bool bypassesCache);

}  // namespace nom::kernels::native
