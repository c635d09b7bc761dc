// Depth-first order over dense ids, for any graph that can list what a vertex depends on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nomnigraph/Support/FunctionRef.h"

namespace nom::algorithm::detail {

struct Order {
  /// Every vertex after those it depends on. Empty if there is a cycle.
  std::vector<std::uint32_t> vertices;
  /// One cycle, if there is any: each vertex depends on the next, and the last on the first.
  std::vector<std::uint32_t> cycle;
};

/// Appends to its second argument what the first depends on. Called once for each vertex.
using Dependencies = FunctionRef<void(std::uint32_t, std::vector<std::uint32_t>&)>;

/// Orders the vertices below `count`, and any higher ones that they turn out to depend on.
/// Vertices that are in a good order already keep it. Linear, and does not recurse.
Order dependenciesFirst(std::size_t count, Dependencies dependencies);

}  // namespace nom::algorithm::detail
