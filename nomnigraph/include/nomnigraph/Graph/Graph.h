// A directed multigraph that owns a T on each node and, optionally, a U on each edge.
//
// Creating or deleting a node or an edge is O(1), plus the edges that go with a node. Nodes and
// edges are listed in creation order, and a node's in-edges and out-edges keep their order through
// deletions. A reference to a node's data stays good until that node is deleted. Nothing recurses.
// A handle that is stale, or from another graph, makes a call throw before it changes anything.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Refs.h"
#include "nomnigraph/Graph/Subgraph.h"
#include "nomnigraph/Graph/Topology.h"
#include "nomnigraph/Support/Error.h"

namespace nom {

template <typename T, typename... U>
class Graph {
  using EdgeData = typename detail::EdgeDataOf<U...>::type;
  using Store = detail::Store<T, EdgeData>;

 public:
  using NodeRef = BasicNodeRef<T, EdgeData>;
  using EdgeRef = BasicEdgeRef<T, EdgeData>;
  using SubgraphType = Subgraph<T, U...>;

  Graph() = default;
  /// Handles follow the contents; `other` is left empty.
  Graph(Graph&& other) noexcept { store_.swap(other.store_); }
  Graph& operator=(Graph&& other) noexcept {
    Graph(std::move(other)).store_.swap(store_);
    return *this;
  }
  ~Graph() = default;

  NodeRef createNode(T data) {
    store_->nodes.construct(topology().nextNodeId(), std::move(data));
    try {
      return node(store_->topology.addNode());
    } catch (...) {
      store_->nodes.destroy(topology().nextNodeId());
      throw;
    }
  }
  NodeRef createNode()
    requires std::default_initializable<T>
  {
    return createNode(T());
  }

  EdgeRef createEdge(NodeRef tail, NodeRef head, EdgeData data = {}) {
    const NodeId from = own(tail), to = own(head);
    store_->edges.construct(topology().nextEdgeId(), std::move(data));
    try {
      return edge(store_->topology.addEdge(from, to));
    } catch (...) {
      store_->edges.destroy(topology().nextEdgeId());
      throw;
    }
  }

  /// Deletes the node with its edges. Does nothing if the graph does not have it.
  void deleteNode(NodeRef node) {
    if (!hasNode(node)) return;
    const NodeId id = node.id();
    while (!topology().inEdges(id).empty()) erase(topology().inEdges(id).front());
    while (!topology().outEdges(id).empty()) erase(topology().outEdges(id).front());
    store_->topology.removeNode(id);
    store_->nodes.destroy(id);
  }
  template <typename Range = std::vector<NodeRef>>
  void deleteNodes(const Range& nodes) {
    for (const NodeRef node : nodes) deleteNode(node);
  }
  /// Does nothing if the graph does not have the edge.
  void deleteEdge(EdgeRef edge) {
    if (hasEdge(edge)) erase(edge.id());
  }

  bool hasNode(NodeRef node) const { return node.store_ == store_.get() && node.isLive(); }
  bool hasEdge(EdgeRef edge) const { return edge.store_ == store_.get() && edge.isLive(); }
  bool hasEdge(NodeRef tail, NodeRef head) const { return bool(getEdgeIfExists(tail, head)); }

  /// An edge from `tail` to `head`, or null. Costs the smaller of the two degrees.
  EdgeRef getEdgeIfExists(NodeRef tail, NodeRef head) const {
    const auto leaving = topology().outEdges(own(tail));
    const auto arriving = topology().inEdges(own(head));
    const auto search = [&](const auto& ids) -> EdgeRef {
      for (const EdgeId id : ids) {
        if (topology().tail(id) == tail.id() && topology().head(id) == head.id()) return edge(id);
      }
      return nullptr;
    };
    return leaving.size() <= arriving.size() ? search(leaving) : search(arriving);
  }
  EdgeRef getEdge(NodeRef tail, NodeRef head) const {
    const EdgeRef found = getEdgeIfExists(tail, head);
    if (!found) throw Error("getEdge: no edge joins these nodes; getEdgeIfExists returns null");
    return found;
  }

  /// Makes an edge start at another node. It keeps its place among its head's in-edges.
  void moveTail(EdgeRef edge, NodeRef tail) { store_->topology.moveTail(own(edge), own(tail)); }
  /// Makes an edge end at another node. It keeps its place among its tail's out-edges.
  void moveHead(EdgeRef edge, NodeRef head) { store_->topology.moveHead(own(edge), own(head)); }

  /// Appends the edges of `from` to those of `to`; their far ends keep their slots.
  void replaceInEdges(NodeRef from, NodeRef to) {
    if (own(from) == own(to)) return;
    while (!topology().inEdges(from.id()).empty()) {
      store_->topology.moveHead(topology().inEdges(from.id()).front(), to.id());
    }
  }
  void replaceOutEdges(NodeRef from, NodeRef to) {
    if (own(from) == own(to)) return;
    while (!topology().outEdges(from.id()).empty()) {
      store_->topology.moveTail(topology().outEdges(from.id()).front(), to.id());
    }
  }
  /// Does both, and leaves `from` in the graph, unconnected.
  void replaceNode(NodeRef from, NodeRef to) {
    replaceInEdges(from, to);
    replaceOutEdges(from, to);
  }

  /// Snapshots in creation order: the graph may be edited while one is walked.
  std::vector<NodeRef> getMutableNodes() const { return refs<NodeRef>(topology().nodes()); }
  std::vector<EdgeRef> getMutableEdges() const { return refs<EdgeRef>(topology().edges()); }
  std::size_t getNodesCount() const { return topology().nodes().size(); }
  std::size_t getEdgesCount() const { return topology().edges().size(); }

  /// The unchecked view for inner loops. The three calls after it take live ids only.
  const Topology& topology() const { return store_->topology; }
  NodeRef node(NodeId id) const { return {store_.get(), id}; }
  EdgeRef edge(EdgeId id) const { return {store_.get(), id}; }
  const T& nodeData(NodeId id) const { return store_->nodes[id]; }

 private:
  template <typename Ref>
  std::uint32_t own(Ref ref) const {
    if (&ref.checked() != store_.get()) {
      detail::failForeign(std::same_as<Ref, NodeRef> ? "node" : "edge");
    }
    return ref.id();
  }
  void erase(EdgeId id) {
    store_->topology.removeEdge(id);
    store_->edges.destroy(id);
  }
  template <typename Ref>
  std::vector<Ref> refs(const auto& ids) const {
    std::vector<Ref> all;
    all.reserve(ids.size());
    for (const std::uint32_t id : ids) all.push_back(Ref(store_.get(), id));
    return all;
  }

  std::unique_ptr<Store> store_ = std::make_unique<Store>();
};

}  // namespace nom
