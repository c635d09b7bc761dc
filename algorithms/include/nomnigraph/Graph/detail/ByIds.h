// The algorithms under Algorithms.h, on raw ids, so that they are compiled once for every T.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Topology.h"
#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::algorithm::detail {

enum class Direction : bool { Forward, Backward };

/// A topology, or the same with every edge turned round.
class Directed {
 public:
  Directed(const Topology& topology, Direction direction)
      : topology_(&topology), isForward_(direction == Direction::Forward) {}

  const Topology& topology() const { return *topology_; }
  Directed reversed() const {
    return {*topology_, isForward_ ? Direction::Backward : Direction::Forward};
  }
  /// The edges that leave a node; kNoId after the last.
  EdgeId first(NodeId node) const {
    return isForward_ ? topology_->outEdges(node).front() : topology_->inEdges(node).front();
  }
  EdgeId next(EdgeId edge) const {
    return isForward_ ? topology_->nextOut(edge) : topology_->nextIn(edge);
  }
  NodeId end(EdgeId edge) const {
    return isForward_ ? topology_->head(edge) : topology_->tail(edge);
  }

 private:
  const Topology* topology_;
  bool isForward_;
};

/// A graph's topology, with the edges that `impliedEdges(graph)` adds for a graph that has them.
class WithImpliedEdges {
 public:
  template <typename G>
  explicit WithImpliedEdges(const G& graph) : own_(&graph.topology()) {
    if constexpr (requires { impliedEdges(graph); }) {
      for (const auto& [tail, head] : impliedEdges(graph)) {
        if (!extended_) extended_.emplace(*own_);
        extended_->addEdge(tail, head);
      }
    }
  }

  operator const Topology&() const { return extended_ ? *extended_ : *own_; }

 private:
  const Topology* own_;
  std::optional<Topology> extended_;
};

/// Lists of ids, end to end: list `i` is `ids[starts[i]]` up to `ids[starts[i + 1]]`.
struct Lists {
  std::vector<std::uint32_t> ids, starts{0};

  std::size_t size() const { return starts.size() - 1; }
  void endList() { starts.push_back(static_cast<std::uint32_t>(ids.size())); }
};

/// Its cycle runs along the edges.
Order topologicalOrder(const Topology& topology);

struct Components {
  Lists nodes, edges;
};
Components strongComponents(const Topology& topology);

/// Breadth first. Never enters `ignored`, and ends as soon as it has listed `wanted`.
std::vector<NodeId> reach(Directed graph, NodeId root, NodeId ignored, NodeId wanted = kNoId);

Lists passingWaves(const Topology& topology, FunctionRef<bool(NodeId)> passes);

/// The node to start from if none is named, or kNoId in an empty graph.
NodeId defaultRoot(const Topology& topology, Direction direction);
/// By id. The root has itself, and what it does not reach has kNoId.
std::vector<NodeId> immediateDominators(Directed graph, NodeId root);
/// By id.
Lists dominanceFrontiers(Directed graph, NodeId root);

[[noreturn]] void failNotOwn(const char* algorithm);

/// The id of a node that a caller named.
NodeId idIn(const auto& graph, auto node, const char* algorithm) {
  if (!graph.hasNode(node)) failNotOwn(algorithm);
  return node.id();
}

template <typename G>
std::vector<typename G::NodeRef> nodesOf(const G& graph, const std::vector<NodeId>& ids) {
  std::vector<typename G::NodeRef> nodes;
  nodes.reserve(ids.size());
  for (const NodeId id : ids) nodes.push_back(graph.node(id));
  return nodes;
}

template <typename Ref>
std::vector<Ref> refsOf(const Lists& lists, std::size_t index, const auto& refOf) {
  std::vector<Ref> refs(lists.starts[index + 1] - lists.starts[index]);
  for (std::uint32_t at = lists.starts[index]; Ref & ref : refs) ref = refOf(lists.ids[at++]);
  return refs;
}

template <typename G>
std::vector<typename G::NodeRef> nodesOf(const G& graph, const Lists& lists, std::size_t index) {
  return refsOf<typename G::NodeRef>(lists, index, [&](NodeId id) { return graph.node(id); });
}

template <typename G>
std::vector<typename G::EdgeRef> edgesOf(const G& graph, const Lists& lists, std::size_t index) {
  return refsOf<typename G::EdgeRef>(lists, index, [&](EdgeId id) { return graph.edge(id); });
}

}  // namespace nom::algorithm::detail
