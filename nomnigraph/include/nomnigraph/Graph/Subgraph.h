// A selection of a graph's nodes and edges. It owns nothing, and lists them in order of id.
#pragma once

#include <cstddef>
#include <set>

#include "nomnigraph/Graph/Refs.h"

namespace nom {

template <typename T, typename... U>
class Subgraph {
 public:
  using NodeRef = BasicNodeRef<T, typename detail::EdgeDataOf<U...>::type>;
  using EdgeRef = typename NodeRef::EdgeRef;

  void addNode(NodeRef node) { nodes_.insert(node); }
  bool hasNode(NodeRef node) const { return holds(nodes_, node); }
  void removeNode(NodeRef node) {
    if (hasNode(node)) nodes_.erase(node);
  }

  void addEdge(EdgeRef edge) { edges_.insert(edge); }
  bool hasEdge(EdgeRef edge) const { return holds(edges_, edge); }
  void removeEdge(EdgeRef edge) {
    if (hasEdge(edge)) edges_.erase(edge);
  }

  const std::set<NodeRef>& getNodes() const { return nodes_; }
  const std::set<EdgeRef>& getEdges() const { return edges_; }
  std::size_t getNodesCount() const { return nodes_.size(); }

 private:
  // The order of handles ignores their graph, so a find alone would accept a stranger.
  template <typename Ref>
  static bool holds(const std::set<Ref>& refs, Ref ref) {
    const auto found = refs.find(ref);
    return found != refs.end() && *found == ref;
  }

  std::set<NodeRef> nodes_;
  std::set<EdgeRef> edges_;
};

}  // namespace nom
