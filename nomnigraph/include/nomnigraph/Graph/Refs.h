// Graph<T>::NodeRef and Graph<T>::EdgeRef: small handles that read like pointers.
//
// Using one that is null, or whose node or edge was deleted, throws nom::Error. A handle stays
// good when its graph is moved and, like an iterator, must not outlive it. Handles order and hash
// by id, never by address.
#pragma once

#include <compare>
#include <cstddef>
#include <string_view>  // the lightest header that declares std::hash
#include <utility>
#include <vector>

#include "nomnigraph/Graph/detail/Store.h"

namespace nom {

template <typename T, typename... U>
class Graph;
template <typename T, typename U>
class BasicEdgeRef;

namespace detail {

template <typename T, typename U>
class Handle {
 public:
  /// Whether this is not null. It may still be stale: ask `isLive`.
  explicit operator bool() const { return store_ != nullptr; }
  /// The index into side tables. It is not checked, and is given out again after a deletion.
  std::uint32_t id() const { return id_; }

 protected:
  Handle() = default;
  Handle(Store<T, U>* store, std::uint32_t id, std::uint32_t generation)
      : store_(store), id_(id), generation_(generation) {}
  std::pair<std::uint32_t, std::uint32_t> key() const { return {id_, generation_}; }

  Store<T, U>* store_ = nullptr;
  std::uint32_t id_ = kNoId;
  std::uint32_t generation_ = 0;
};

}  // namespace detail

template <typename T, typename U>
class BasicNodeRef : public detail::Handle<T, U> {
 public:
  using EdgeRef = BasicEdgeRef<T, U>;

  BasicNodeRef() = default;
  BasicNodeRef(std::nullptr_t) {}

  const BasicNodeRef* operator->() const { return this; }
  bool operator==(const BasicNodeRef& other) const {
    return this->store_ == other.store_ && this->key() == other.key();
  }
  auto operator<=>(const BasicNodeRef& other) const { return this->key() <=> other.key(); }

  /// Whether it is neither null nor stale.
  bool isLive() const {
    return this->store_ && this->store_->topology.nodeGeneration(this->id_) == this->generation_;
  }

  const T& data() const { return checked().nodes[this->id_]; }
  T* mutableData() const { return &checked().nodes[this->id_]; }
  void resetData(T data) const { *mutableData() = std::move(data); }

  /// Snapshots, in order. In-edge order is operand order.
  std::vector<EdgeRef> getInEdges() const { return refs(checked().topology.inEdges(this->id_)); }
  std::vector<EdgeRef> getOutEdges() const { return refs(checked().topology.outEdges(this->id_)); }
  std::size_t getInDegree() const { return checked().topology.inEdges(this->id_).size(); }
  std::size_t getOutDegree() const { return checked().topology.outEdges(this->id_).size(); }

  /// `callback(node)` runs once, just before the node is deleted or its graph is destroyed. In the
  /// latter case it must not throw, or use the Graph object.
  template <typename F>
  CallbackId registerDestructorCallback(F callback) const {
    return listen(Event::Destruction, std::move(callback));
  }
  /// `callback(node)` runs at each `notify`.
  template <typename F>
  CallbackId registerNotificationCallback(F callback) const {
    return listen(Event::Notification, std::move(callback));
  }
  void deleteDestructorCallback(CallbackId id) const {
    checked().callbacks.remove(this->id_, Event::Destruction, id);
  }
  void deleteNotificationCallback(CallbackId id) const {
    checked().callbacks.remove(this->id_, Event::Notification, id);
  }
  void notify() const { checked().callbacks.notify(this->id_); }

  /// For walking by raw ids from here: the graph's topology, and its node or edge with a live id.
  const Topology& topology() const { return checked().topology; }
  BasicNodeRef sibling(NodeId id) const { return {this->store_, id}; }
  EdgeRef siblingEdge(EdgeId id) const { return {this->store_, id}; }

 private:
  template <typename, typename...>
  friend class Graph;
  friend EdgeRef;
  using Event = detail::Callbacks::Event;

  BasicNodeRef(detail::Store<T, U>* store, NodeId id)
      : detail::Handle<T, U>(store, id, store->topology.nodeGeneration(id)) {}

  template <typename F>
  CallbackId listen(Event event, F callback) const {
    struct Bound final : detail::Callbacks::Target {
      Bound(F&& given, BasicNodeRef own) : function(std::move(given)), node(own) {}
      void call() override { function(BasicNodeRef(node)); }
      F function;
      BasicNodeRef node;
    };
    return checked().callbacks.add(this->id_, event,
                                   std::make_unique<Bound>(std::move(callback), *this));
  }
  detail::Store<T, U>& checked() const {
    if (!isLive()) detail::failStale("node", !*this);
    return *this->store_;
  }
  std::vector<EdgeRef> refs(const auto& ids) const {
    std::vector<EdgeRef> edges;
    edges.reserve(ids.size());
    for (const EdgeId id : ids) edges.push_back(EdgeRef(this->store_, id));
    return edges;
  }
};

template <typename T, typename U>
class BasicEdgeRef : public detail::Handle<T, U> {
 public:
  using NodeRef = BasicNodeRef<T, U>;

  BasicEdgeRef() = default;
  BasicEdgeRef(std::nullptr_t) {}

  const BasicEdgeRef* operator->() const { return this; }
  bool operator==(const BasicEdgeRef& other) const {
    return this->store_ == other.store_ && this->key() == other.key();
  }
  auto operator<=>(const BasicEdgeRef& other) const { return this->key() <=> other.key(); }

  bool isLive() const {
    return this->store_ && this->store_->topology.edgeGeneration(this->id_) == this->generation_;
  }

  /// An edge runs from its tail to its head.
  NodeRef tail() const { return {this->store_, checked().topology.tail(this->id_)}; }
  NodeRef head() const { return {this->store_, checked().topology.head(this->id_)}; }

  const U& data() const { return checked().edges[this->id_]; }
  U* mutableData() const { return &checked().edges[this->id_]; }
  void resetData(U data) const { *mutableData() = std::move(data); }

 private:
  template <typename, typename...>
  friend class Graph;
  friend NodeRef;

  BasicEdgeRef(detail::Store<T, U>* store, EdgeId id)
      : detail::Handle<T, U>(store, id, store->topology.edgeGeneration(id)) {}

  detail::Store<T, U>& checked() const {
    if (!isLive()) detail::failStale("edge", !*this);
    return *this->store_;
  }
};

}  // namespace nom

template <typename T, typename U>
struct std::hash<nom::BasicNodeRef<T, U>> {
  std::size_t operator()(const nom::BasicNodeRef<T, U>& node) const noexcept { return node.id(); }
};

template <typename T, typename U>
struct std::hash<nom::BasicEdgeRef<T, U>> {
  std::size_t operator()(const nom::BasicEdgeRef<T, U>& edge) const noexcept { return edge.id(); }
};
