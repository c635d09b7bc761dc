// Keeps a block in order when a value is replaced by one that is made later.
#pragma once

#include <span>
#include <vector>

#include "nomnigraph/Representations/Rewriter.h"

namespace nom::repr {

/// The operators that have to go, in this order, just before `before`.
struct Reordering {
  std::vector<NodeRef> ops;
  NodeRef before;
};

/// Changes nothing. Throws a Refusal if the replacements would make a cycle, or a use of a value
/// outside its block. Looks only at operators between a replaced value's users and its successor.
Reordering planReordering(std::span<const Replacement> replacements);

}  // namespace nom::repr
