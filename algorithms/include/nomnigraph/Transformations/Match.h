// Finds the paths in a graph that equal a pattern node by node.
//
// The pattern is a graph of the same type, and stands for its nodes in topological order. It must
// outlive the Match. For anything that branches, use SubgraphMatcher.h.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Algorithms.h"
#include "nomnigraph/Transformations/detail/Patterns.h"

namespace nom {

template <typename NodeRef>
struct NodeEqualityDefault {
  static bool equal(const NodeRef& a, const NodeRef& b) { return a->data() == b->data(); }
};

/// `Equality::equal` gets a node of the pattern and then one of the graph.
template <typename G, typename Equality = NodeEqualityDefault<typename G::NodeRef>>
class Match {
 public:
  using SubgraphType = typename G::SubgraphType;

  explicit Match(const G& pattern) {
    auto sorted = algorithm::topoSort(&pattern);
    if (!sorted.cycle.empty()) throw Error("Match: the pattern has a cycle, and so is no path");
    sequence_ = std::move(sorted.nodes);
  }
  explicit Match(G&& pattern) = delete;

  /// Each path with its edges, in order. Paths may overlap, but none has a node twice.
  std::vector<SubgraphType> match(const G& graph) const {
    std::vector<SubgraphType> paths;
    matcher::detail::findPaths(
        graph.topology(), sequence_.size(),
        [&](std::size_t position, NodeId id) {
          return Equality::equal(sequence_[position], graph.node(id));
        },
        [&](NodeId start, std::span<const EdgeId> edges) {
          SubgraphType& path = paths.emplace_back();
          path.addNode(graph.node(start));
          for (const EdgeId id : edges) {
            path.addEdge(graph.edge(id));
            path.addNode(graph.edge(id).head());
          }
        });
    return paths;
  }

 private:
  std::vector<typename G::NodeRef> sequence_;
};

}  // namespace nom
