// Dominators of any Graph<T>: a dominates b when every path from the source to b passes through
// a, and post-dominates b when every path from b to the sink does.
//
// The default source is the first node made that has no in-edge, and the default sink the last
// that has no out-edge; failing that, the first or last of all. Nodes that the source cannot reach,
// or that cannot reach the sink, appear in no result. Results are snapshots. The cost is
// O(edges log nodes) plus the size of the result, and nothing recurses.
#pragma once

#include <unordered_map>
#include <vector>

#include "nomnigraph/Graph/Graph.h"
#include "nomnigraph/Graph/detail/ByIds.h"

namespace nom::algorithm {

template <typename G>
using NodeMap = std::unordered_map<typename G::NodeRef, typename G::NodeRef>;
template <typename G>
using FrontierMap = std::unordered_map<typename G::NodeRef, RefSet<typename G::NodeRef>>;

namespace detail {

template <typename G>
class Dominance {
 public:
  using NodeRef = typename G::NodeRef;

  Dominance(const G& graph, NodeRef root, Direction direction)
      : graph_(graph),
        dependencies_(graph),
        directed_(dependencies_, direction),
        root_(root ? idIn(graph, root, "dominators") : defaultRoot(dependencies_, direction)) {}

  Graph<NodeRef> tree() const {
    const std::vector<NodeId> parents = immediateDominators(directed_, root_);
    Graph<NodeRef> result;
    std::vector<NodeId> twins(parents.size());
    for (const NodeId id : graph_.topology().nodes()) {
      if (parents[id] != kNoId) twins[id] = result.createNode(graph_.node(id)).id();
    }
    for (const NodeId id : graph_.topology().nodes()) {
      if (parents[id] == kNoId || id == root_) continue;
      result.createEdge(result.node(twins[parents[id]]), result.node(twins[id]));
    }
    return result;
  }

  NodeMap<G> map() const {
    const std::vector<NodeId> parents = immediateDominators(directed_, root_);
    NodeMap<G> result(parents.size());
    for (const NodeId id : graph_.topology().nodes()) {
      if (parents[id] != kNoId) result.emplace(graph_.node(id), graph_.node(parents[id]));
    }
    return result;
  }

  FrontierMap<G> frontiers() const {
    const Lists lists = dominanceFrontiers(directed_, root_);
    FrontierMap<G> result(lists.size());
    for (const NodeId id : graph_.topology().nodes()) {
      if (lists.starts[id] != lists.starts[id + 1]) {
        result.emplace(graph_.node(id), nodesOf(graph_, lists, id));
      }
    }
    return result;
  }

 private:
  const G& graph_;
  WithImpliedEdges dependencies_;
  Directed directed_;
  NodeId root_;
};

}  // namespace detail

/// A node for each of the graph's, in their order, with an edge from its immediate dominator.
template <typename G>
Graph<typename G::NodeRef> dominatorTree(const G* graph, typename G::NodeRef source = nullptr) {
  return detail::Dominance(*graph, source, detail::Direction::Forward).tree();
}

/// The source maps to itself.
template <typename G>
NodeMap<G> immediateDominatorMap(const G* graph, typename G::NodeRef source = nullptr) {
  return detail::Dominance(*graph, source, detail::Direction::Forward).map();
}

/// A node's frontier holds, in creation order, those that it does not strictly dominate though it
/// dominates one of their predecessors. An empty frontier has no entry.
template <typename G>
FrontierMap<G> dominanceFrontierMap(const G* graph, typename G::NodeRef source = nullptr) {
  return detail::Dominance(*graph, source, detail::Direction::Forward).frontiers();
}

template <typename G>
Graph<typename G::NodeRef> postDominatorTree(const G* graph, typename G::NodeRef sink = nullptr) {
  return detail::Dominance(*graph, sink, detail::Direction::Backward).tree();
}

template <typename G>
NodeMap<G> immediatePostDominatorMap(const G* graph, typename G::NodeRef sink = nullptr) {
  return detail::Dominance(*graph, sink, detail::Direction::Backward).map();
}

/// In a control-flow graph, the branches that decide whether each block runs.
template <typename G>
FrontierMap<G> postDominanceFrontierMap(const G* graph, typename G::NodeRef sink = nullptr) {
  return detail::Dominance(*graph, sink, detail::Direction::Backward).frontiers();
}

}  // namespace nom::algorithm
