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
  using vertex_bundled = T;
  using edge_bundled = EdgeData;

  Graph() = default;
  /// Handles follow the contents; `other` is left empty.
  Graph(Graph&& other) noexcept { store_.swap(other.store_); }
  Graph& operator=(Graph&& other) noexcept {
    Graph(std::move(other)).store_.swap(store_);
    return *this;
  }
  ~Graph() = default;

  /// An independent graph in which all is in the same order and has the same id. It has no
  /// callbacks.
  Graph copy() const
    requires std::copy_constructible<T> && std::copy_constructible<EdgeData>
  {
    Graph result;
    Store& to = *result.store_;
    const auto nodes = topology().nodes();
    const auto edges = topology().edges();
    auto node = nodes.begin();
    auto edge = edges.begin();
    try {
      for (; node != nodes.end(); ++node) to.nodes.construct(*node, nodeData(*node));
      for (; edge != edges.end(); ++edge)
        to.edges.construct(*edge, std::as_const(store_->edges[*edge]));
      Topology shape = topology();
      to.topology = std::move(shape);
    } catch (...) {
      for (auto made = nodes.begin(); made != node; ++made) to.nodes.destroy(*made);
      for (auto made = edges.begin(); made != edge; ++made) to.edges.destroy(*made);
      throw;
    }
    return result;
  }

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
    if (store_->callbacks.mayHaveAny()) {
      store_->callbacks.destroy(id);
      if (!hasNode(node)) return;
    }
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

  /// The data of a node or an edge, as Boost.Graph's bundled properties are spelled.
  T& operator[](NodeRef node) { return store_->nodes[own(node)]; }
  const T& operator[](NodeRef node) const { return store_->nodes[own(node)]; }
  EdgeData& operator[](EdgeRef edge) { return store_->edges[own(edge)]; }
  const EdgeData& operator[](EdgeRef edge) const { return store_->edges[own(edge)]; }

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

  /// Each of the two gets the edges of the other; their far ends keep their slots.
  void swapNodes(NodeRef a, NodeRef b) { store_->topology.swapEdges(own(a), own(b)); }

  /// Moves nodes into another graph with their data and all edges between them, in order, and
  /// returns them as they are there. Here they count as deleted. No edge may leave the subgraph.
  SubgraphType moveSubgraph(const SubgraphType& subgraph, Graph* destination) {
    for (const NodeRef each : subgraph.getNodes()) own(each);
    if (destination == this) return subgraph;
    for (const NodeRef each : subgraph.getNodes()) requireNeighboursIn(subgraph, each.id());
    for (const NodeRef each : subgraph.getNodes()) store_->callbacks.destroy(own(each));

    SubgraphType moved;
    for (const NodeRef each : subgraph.getNodes()) {
      moved.addNode(destination->createNode(std::move(*each.mutableData())));
    }
    const auto twin = [&](NodeRef old) {
      return moved.getNodes()[subgraph.getNodes().indexOf(old)];
    };
    // Edges are made in the order of their heads, and then put in the order of their tails.
    RefSet<EdgeRef> edges;
    for (const NodeRef each : subgraph.getNodes()) {
      for (const EdgeRef in : each.getInEdges()) {
        edges.insert(in);
        moved.addEdge(
            destination->createEdge(twin(in.tail()), twin(each), std::move(*in.mutableData())));
      }
    }
    for (const NodeRef each : subgraph.getNodes()) {
      for (const EdgeRef out : each.getOutEdges()) {
        destination->moveTail(moved.getEdges()[edges.indexOf(out)], twin(each));
      }
    }
    deleteNodes(subgraph.getNodes());
    return moved;
  }
  NodeRef moveNode(NodeRef node, Graph* destination) {
    return *moveSubgraph(SubgraphType(std::vector{node}), destination).getNodes().begin();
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
  void requireNeighboursIn(const SubgraphType& subgraph, NodeId id) const {
    bool stays = true;
    for (const EdgeId in : topology().inEdges(id))
      stays &= subgraph.hasNode(node(topology().tail(in)));
    for (const EdgeId out : topology().outEdges(id))
      stays &= subgraph.hasNode(node(topology().head(out)));
    if (!stays)
      throw Error(
          "Graph: a node cannot move to another graph without its neighbours; move them too, or "
          "delete the edges to them first");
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
