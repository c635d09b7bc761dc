// What a Graph owns. It lives on the heap, so that handles survive a move of their graph.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Topology.h"
#include "nomnigraph/Graph/detail/Callbacks.h"

namespace nom::detail {

struct NoEdgeData {};

template <typename U = NoEdgeData>
struct EdgeDataOf {
  using type = U;
};

/// Room for one T for each id, at an address that never changes. Its owner knows which are live.
template <typename T>
class Slab {
 public:
  T& operator[](std::uint32_t id) const { return (*chunks_[id / kChunk])[id % kChunk].value; }

  template <typename... Args>
  void construct(std::uint32_t id, Args&&... args) {
    while (id / kChunk >= chunks_.size())
      chunks_.push_back(std::make_unique_for_overwrite<Chunk>());
    std::construct_at(std::addressof((*this)[id]), std::forward<Args>(args)...);
  }
  void destroy(std::uint32_t id) { std::destroy_at(std::addressof((*this)[id])); }

 private:
  static constexpr std::uint32_t kChunk = 256;
  union Room {
    // A defaulted constructor or destructor would be deleted for a T that has its own.
    Room() {}   // NOLINT(modernize-use-equals-default)
    ~Room() {}  // NOLINT(modernize-use-equals-default)
    T value;
  };
  using Chunk = std::array<Room, kChunk>;

  std::vector<std::unique_ptr<Chunk>> chunks_;
};

template <>
class Slab<NoEdgeData> {
 public:
  NoEdgeData& operator[](std::uint32_t /*id*/) { return none_; }
  void construct(std::uint32_t /*id*/, NoEdgeData /*data*/ = {}) {}
  void destroy(std::uint32_t /*id*/) {}

 private:
  NoEdgeData none_;
};

template <typename T, typename U>
struct Store {
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() {
    callbacks.destroyAll();
    for (const EdgeId edge : topology.edges()) edges.destroy(edge);
    for (const NodeId node : topology.nodes()) nodes.destroy(node);
  }

  Topology topology;
  Slab<T> nodes;
  Slab<U> edges;
  Callbacks callbacks;
};

[[noreturn]] void failStale(const char* what, bool isNull);
[[noreturn]] void failForeign(const char* what);

}  // namespace nom::detail
