#include "nomnigraph/Graph/Topology.h"

#include <mutex>
#include <utility>

#include "nomnigraph/Support/Error.h"

namespace nom {
namespace {

std::shared_ptr<const Topology::Numbering> numbered(
    const auto& ids, std::size_t bound, std::shared_ptr<const Topology::Numbering>& cache) {
  // Many threads may read one graph.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (cache) return cache;
  Topology::Numbering numbering{.positionOfId = std::vector<std::uint32_t>(bound, kNoId),
                                .idAtPosition = {ids.begin(), ids.end()}};
  for (std::uint32_t position = 0; const std::uint32_t id : numbering.idAtPosition) {
    numbering.positionOfId[id] = position++;
  }
  return cache = std::make_shared<const Topology::Numbering>(std::move(numbering));
}

}  // namespace

struct Topology::Lists {
  template <typename Slot>
  static void append(std::vector<Slot>& slots, Link Slot::* link, List& list, std::uint32_t id) {
    if (list.size++ == 0) {
      list.first = id;
      slots[id].*link = {.previous = id, .next = kNoId};
      return;
    }
    Link& first = slots[list.first].*link;
    slots[id].*link = {.previous = first.previous, .next = kNoId};
    (slots[first.previous].*link).next = id;
    first.previous = id;
  }

  template <typename Slot>
  static void unlink(std::vector<Slot>& slots, Link Slot::* link, List& list, std::uint32_t id) {
    const auto [previous, next] = slots[id].*link;
    (id == list.first ? list.first : (slots[previous].*link).next) = next;
    if (--list.size > 0) (slots[next == kNoId ? list.first : next].*link).previous = previous;
  }

  template <typename Slot>
  static std::uint32_t take(std::vector<Slot>& slots, List& live, std::uint32_t& free) {
    std::uint32_t id = free;
    if (id == kNoId) {
      if (slots.size() == kNoId) throw Error("Graph: more than 4,294,967,294 nodes or edges");
      id = static_cast<std::uint32_t>(slots.size());
      slots.emplace_back();
    } else {
      free = slots[id].all.next;
    }
    ++slots[id].generation;
    append(slots, &Slot::all, live, id);
    return id;
  }

  template <typename Slot>
  static void giveBack(std::vector<Slot>& slots, List& live, std::uint32_t& free,
                       std::uint32_t id) {
    unlink(slots, &Slot::all, live, id);
    // A slot whose generation wraps is retired, or an ancient handle would come back to life.
    if (++slots[id].generation == 0) return;
    slots[id].all.next = free;
    free = id;
  }
};

std::shared_ptr<const Topology::Numbering> Topology::nodeNumbering() const {
  return hasLostNode_ ? numbered(nodes(), nodeIdBound(), nodeNumbering_) : nullptr;
}

std::shared_ptr<const Topology::Numbering> Topology::edgeNumbering() const {
  return hasLostEdge_ ? numbered(edges(), edgeIdBound(), edgeNumbering_) : nullptr;
}

NodeId Topology::nextNodeId() const {
  return freeNode_ == kNoId ? static_cast<NodeId>(nodes_.size()) : freeNode_;
}

EdgeId Topology::nextEdgeId() const {
  return freeEdge_ == kNoId ? static_cast<EdgeId>(edges_.size()) : freeEdge_;
}

NodeId Topology::addNode() {
  nodeNumbering_.reset();
  return Lists::take(nodes_, liveNodes_, freeNode_);
}

EdgeId Topology::addEdge(NodeId tail, NodeId head) {
  edgeNumbering_.reset();
  const EdgeId edge = Lists::take(edges_, liveEdges_, freeEdge_);
  edges_[edge].tail = tail;
  edges_[edge].head = head;
  Lists::append(edges_, &Edge::out, nodes_[tail].out, edge);
  Lists::append(edges_, &Edge::in, nodes_[head].in, edge);
  return edge;
}

void Topology::removeNode(NodeId node) noexcept {
  hasLostNode_ = true;
  nodeNumbering_.reset();
  Lists::giveBack(nodes_, liveNodes_, freeNode_, node);
}

void Topology::removeEdge(EdgeId edge) noexcept {
  hasLostEdge_ = true;
  edgeNumbering_.reset();
  Lists::unlink(edges_, &Edge::out, nodes_[tail(edge)].out, edge);
  Lists::unlink(edges_, &Edge::in, nodes_[head(edge)].in, edge);
  Lists::giveBack(edges_, liveEdges_, freeEdge_, edge);
}

void Topology::moveTail(EdgeId edge, NodeId tail) noexcept {
  Lists::unlink(edges_, &Edge::out, nodes_[edges_[edge].tail].out, edge);
  edges_[edge].tail = tail;
  Lists::append(edges_, &Edge::out, nodes_[tail].out, edge);
}

void Topology::moveHead(EdgeId edge, NodeId head) noexcept {
  Lists::unlink(edges_, &Edge::in, nodes_[edges_[edge].head].in, edge);
  edges_[edge].head = head;
  Lists::append(edges_, &Edge::in, nodes_[head].in, edge);
}

void Topology::swapEdges(NodeId a, NodeId b) noexcept {
  std::swap(nodes_[a].in, nodes_[b].in);
  std::swap(nodes_[a].out, nodes_[b].out);
  for (const NodeId node : {a, b}) {
    for (const EdgeId edge : inEdges(node)) edges_[edge].head = node;
    for (const EdgeId edge : outEdges(node)) edges_[edge].tail = node;
  }
}

}  // namespace nom
