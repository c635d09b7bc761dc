// Turns steps into AVX2 or AVX-512 instructions, and puts the loops around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "Steps.h"

namespace nom::kernels::native {

/// One loop along a row.
struct Sweep {
  /// A body, and how many vectors it takes. Each runs while that many are left, the widest first.
  struct Body {
    int vectors;
    Steps steps;
  };

  /// Runs before it. It sets the totals, and the slots that the bodies read.
  Steps before;
  std::vector<Body> bodies;
  /// For the last, partial vector.
  Steps tail;
  Steps after;
  /// The streams whose next row the widest body asks the cache for.
  std::vector<std::uint32_t> prefetched;
  int totals = 0;
};

struct MachineCode {
  /// A function of a `Frame*`, which may stand at any address.
  std::vector<std::uint8_t> instructions;
  /// What it reads its constants from.
  std::shared_ptr<const void> constants;
};

/// Code that makes these sweeps over each row, with vectors of 8 or 16 `lanes`. `slots` are taken,
/// and `streams` move on from row to row. No instructions if the frame has too few slots.
MachineCode assemble(std::span<const Sweep> sweeps, int lanes, std::uint32_t slots,
                     std::size_t streams);

}  // namespace nom::kernels::native
