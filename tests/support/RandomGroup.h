// A seeded module of operators that fuse, over broadcast, split, sliced and transposed inputs.
#pragma once

#include <cstdint>

#include "Modules.h"

namespace nom::test {

struct RandomGroup {
  enum class Kind : std::uint8_t {
    /// Operators that every back end computes to the same bits, on special values too.
    Exact,
    /// Also the functions that are approximated.
    Functions,
    /// Continuous operators on ordinary values, with sums and means.
    Sums,
  };

  RandomGroup(std::uint64_t seed, DType dtype, Kind kind);

  repr::NNModule module;
  Feeds feeds;
};

}  // namespace nom::test
