// A selection of a graph's nodes and edges. It owns nothing, and is not told of deletions.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/RefSet.h"
#include "nomnigraph/Graph/Refs.h"

namespace nom {

template <typename T, typename... U>
class Subgraph {
 public:
  using NodeRef = BasicNodeRef<T, typename detail::EdgeDataOf<U...>::type>;
  using EdgeRef = typename NodeRef::EdgeRef;

  Subgraph() = default;
  explicit Subgraph(std::vector<NodeRef> nodes, std::vector<EdgeRef> edges = {})
      : nodes_(std::move(nodes)), edges_(std::move(edges)) {}

  void addNode(NodeRef node) { nodes_.insert(node); }
  bool hasNode(NodeRef node) const { return nodes_.contains(node); }
  void removeNode(NodeRef node) { nodes_.erase(node); }

  void addEdge(EdgeRef edge) { edges_.insert(edge); }
  bool hasEdge(EdgeRef edge) const { return edges_.contains(edge); }
  void removeEdge(EdgeRef edge) { edges_.erase(edge); }

  const RefSet<NodeRef>& getNodes() const { return nodes_; }
  const RefSet<EdgeRef>& getEdges() const { return edges_; }
  std::size_t getNodesCount() const { return nodes_.size(); }

 private:
  RefSet<NodeRef> nodes_;
  RefSet<EdgeRef> edges_;
};

}  // namespace nom
