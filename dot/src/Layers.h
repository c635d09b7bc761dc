// Finding the main path through a graph, and the layers that repeat along it. No name is needed.
//
// The *spine* is the path of data that passes the most weights. Each operator that branches off it
// belongs to the first spine operator that it flows back into, so the graph becomes a sequence,
// whose repeats are the layers. What does not come from the spine, such as masks, position tables
// and arithmetic on sizes, counts by how it is computed and not by where. An exporter may share it
// between layers or make it anew in each.
#pragma once

#include "Units.h"

namespace nom::converters::scene {

struct Layer {
  std::vector<Index> units;
  /// Those of the spine, and those that have a counterpart in every layer, in one order for all.
  std::vector<Index> spine, twins;
};

struct Stack {
  std::vector<Layer> layers;
  /// The twins of the first layer whose counterparts have other constants or read other tables.
  std::vector<Index> varying;
};

struct Layering {
  std::vector<Stack> stacks;
  /// For each unit, whether it comes from a spine.
  std::vector<bool> isMain;
};

/// Also marks the wires of the main path. Without `findsStacks` it does no more.
Layering findLayers(const Scene& scene, const std::vector<Unit>& units, bool findsStacks);

}  // namespace nom::converters::scene
