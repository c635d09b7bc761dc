// The matchers under SubgraphMatcher.h and Match.h, on raw ids. Both are problems for Search.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "nomnigraph/Graph/detail/ByIds.h"

namespace nom::matcher::detail {

using algorithm::detail::Directed;
using algorithm::detail::Direction;

inline constexpr int kStar = -1;

/// What a pattern node asks for, besides its predicate.
struct Demand {
  int count = 1;
  bool isNonTerminal = false;
  bool isIncluded = true;
};

struct Pattern {
  Directed shape;
  NodeId root;
  FunctionRef<Demand(NodeId)> demandOf;
  /// Of a pattern node and a graph node.
  FunctionRef<bool(NodeId, NodeId)> accepts;
};

struct Binding {
  NodeId pattern = kNoId, node = kNoId;
};

struct Miss {
  enum class Cause : std::uint8_t { Predicate, BoundElsewhere, TooFewEdges, TooManyEdges };
  Cause cause = Cause::Predicate;
  Binding at;
};

struct Outcome {
  bool isMatch = false;
  /// Of a match: a binding for the root and for each edge taken, and what is not excluded.
  std::vector<Binding> bindings;
  std::vector<NodeId> nodes;
  std::vector<EdgeId> edges;
  /// Otherwise: where the attempt that came furthest failed.
  Miss miss;
};

Outcome matchSubgraph(const Pattern& pattern, Directed graph, NodeId root);
std::string describe(const Miss& miss, const std::string& patternName);

/// Reports each path of `length` different nodes, of which `accepts(position, node)` holds, as its
/// first node and its edges.
void findPaths(const Topology& graph, std::size_t length,
               FunctionRef<bool(std::size_t, NodeId)> accepts,
               FunctionRef<void(NodeId, std::span<const EdgeId>)> report);

}  // namespace nom::matcher::detail
