// The shape of a Graph<T> without its data: nodes and edges as dense ids.
//
// This is the unchecked view for inner loops, and what side tables are indexed by: every live id
// is below nodeIdBound() or edgeIdBound(). The id of a deleted node or edge is given out again.
// Every edit is O(1) for each edge that it touches, and keeps the order of the other edges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <vector>

namespace nom {

using NodeId = std::uint32_t;
using EdgeId = std::uint32_t;
inline constexpr std::uint32_t kNoId = UINT32_MAX;

class Topology {
  // In a list, the first entry's `previous` is the last entry, whose `next` is kNoId.
  struct Link {
    std::uint32_t previous = kNoId;
    std::uint32_t next = kNoId;
  };
  struct List {
    std::uint32_t first = kNoId;
    std::uint32_t size = 0;
  };
  // A generation is odd while its slot is in use.
  struct Node {
    std::uint32_t generation = 0;
    Link all;
    List in, out;
  };
  struct Edge {
    std::uint32_t generation = 0;
    NodeId tail = kNoId, head = kNoId;
    Link all, in, out;
  };

 public:
  /// The ids of one list. Deleting or moving the entry at an iterator invalidates it.
  template <typename Slot, Link Slot::* kLink>
  class Ids {
   public:
    class iterator {
     public:
      using value_type = std::uint32_t;
      using difference_type = std::ptrdiff_t;
      using iterator_category = std::forward_iterator_tag;

      iterator() = default;
      iterator(const std::vector<Slot>* slots, std::uint32_t id) : slots_(slots), id_(id) {}
      std::uint32_t operator*() const { return id_; }
      iterator& operator++() {
        id_ = ((*slots_)[id_].*kLink).next;
        return *this;
      }
      iterator operator++(int) {
        const iterator before = *this;
        ++*this;
        return before;
      }
      bool operator==(const iterator& other) const { return id_ == other.id_; }

     private:
      const std::vector<Slot>* slots_ = nullptr;
      std::uint32_t id_ = kNoId;
    };

    Ids(const std::vector<Slot>& slots, List list) : slots_(&slots), list_(list) {}
    iterator begin() const { return {slots_, list_.first}; }
    iterator end() const { return {slots_, kNoId}; }
    std::size_t size() const { return list_.size; }
    bool empty() const { return list_.size == 0; }
    /// kNoId when the list is empty.
    std::uint32_t front() const { return list_.first; }

   private:
    const std::vector<Slot>* slots_;
    List list_;
  };

  /// In creation order.
  Ids<Node, &Node::all> nodes() const { return {nodes_, liveNodes_}; }
  Ids<Edge, &Edge::all> edges() const { return {edges_, liveEdges_}; }
  Ids<Edge, &Edge::in> inEdges(NodeId node) const { return {edges_, nodes_[node].in}; }
  Ids<Edge, &Edge::out> outEdges(NodeId node) const { return {edges_, nodes_[node].out}; }

  /// The edge after this one at its head, or at its tail; kNoId after the last.
  EdgeId nextIn(EdgeId edge) const { return edges_[edge].in.next; }
  EdgeId nextOut(EdgeId edge) const { return edges_[edge].out.next; }
  NodeId tail(EdgeId edge) const { return edges_[edge].tail; }
  NodeId head(EdgeId edge) const { return edges_[edge].head; }

  std::size_t nodeIdBound() const { return nodes_.size(); }
  std::size_t edgeIdBound() const { return edges_.size(); }
  /// Changes whenever the id is given out or taken back.
  std::uint32_t nodeGeneration(NodeId node) const { return nodes_[node].generation; }
  std::uint32_t edgeGeneration(EdgeId edge) const { return edges_[edge].generation; }

  /// Positions in creation order. Unlike ids, they have no gaps.
  struct Numbering {
    std::vector<std::uint32_t> positionOfId, idAtPosition;
  };
  /// Null while none has been deleted, for then ids are positions. Otherwise the first call after
  /// an edit is linear, and later ones O(1).
  std::shared_ptr<const Numbering> nodeNumbering() const;
  std::shared_ptr<const Numbering> edgeNumbering() const;

  /// The ids that addNode and addEdge will return next.
  NodeId nextNodeId() const;
  EdgeId nextEdgeId() const;
  NodeId addNode();
  EdgeId addEdge(NodeId tail, NodeId head);
  /// The node must have no edges left.
  void removeNode(NodeId node) noexcept;
  void removeEdge(EdgeId edge) noexcept;
  /// The edge goes last at its new end, and keeps its place at the other.
  void moveTail(EdgeId edge, NodeId tail) noexcept;
  void moveHead(EdgeId edge, NodeId head) noexcept;
  /// Each of the two gets the edges of the other. All keep their places.
  void swapEdges(NodeId a, NodeId b) noexcept;

 private:
  struct Lists;

  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  List liveNodes_, liveEdges_;
  NodeId freeNode_ = kNoId;
  EdgeId freeEdge_ = kNoId;
  bool hasLostNode_ = false, hasLostEdge_ = false;
  mutable std::shared_ptr<const Numbering> nodeNumbering_, edgeNumbering_;
};

}  // namespace nom
