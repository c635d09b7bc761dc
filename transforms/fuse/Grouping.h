// Which operators fuse. One backward sweep finds the groups. A group runs where its last operator
// stood, and an operator joins the group of its first user. All its other users then run later
// still, so no group can make a cycle, and nothing has to be searched or moved.
#pragma once

#include <cstddef>
#include <unordered_set>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::transforms {

struct Group {
  /// In order.
  std::vector<repr::NodeRef> members;
  /// How many of the last axes make a row; 0 if the group has no rows.
  std::size_t rowAxes = 0;
};

struct Grouping {
  /// Within a block, the last first.
  std::vector<Group> groups;
  /// The Splits, Slices and Transposes that only groups read, and so read in place.
  std::unordered_set<repr::NodeRef> views;
};

/// Without `join`, each operator gets a group of its own, and nothing is read in place.
Grouping findGroups(const repr::NNModule& module, bool join);

}  // namespace nom::transforms
