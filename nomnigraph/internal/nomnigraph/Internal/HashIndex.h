// Finds items by their hash, for tables with millions of entries.
//
// It holds only 32-bit item numbers, in one array. A node-based map would cost a cache miss for
// each link, and leave the heap in pieces for whatever is allocated next.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace nom {

class HashIndex {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  explicit HashIndex(std::size_t expected = 0)
      : cells_(std::bit_ceil(std::max<std::size_t>(2 * expected, 8))) {}

  /// The first item with this hash that `isWanted` accepts, or kNone.
  template <typename IsWanted>
  std::uint32_t find(std::uint64_t hash, const IsWanted& isWanted) const {
    const std::uint32_t tag = tagOf(hash);
    for (std::size_t at = tag & mask(); cells_[at].item != kNone; at = (at + 1) & mask()) {
      if (cells_[at].tag == tag && isWanted(cells_[at].item)) return cells_[at].item;
    }
    return kNone;
  }

  void add(std::uint64_t hash, std::uint32_t item) {
    if (2 * ++size_ > cells_.size()) {
      for (const Cell cell : std::exchange(cells_, std::vector<Cell>(2 * cells_.size()))) {
        if (cell.item != kNone) put(cell);
      }
    }
    put({tagOf(hash), item});
  }

 private:
  struct Cell {
    std::uint32_t tag = 0;
    std::uint32_t item = kNone;
  };

  static std::uint32_t tagOf(std::uint64_t hash) {
    return static_cast<std::uint32_t>(hash ^ hash >> 32);
  }
  std::size_t mask() const { return cells_.size() - 1; }
  void put(Cell cell) {
    std::size_t at = cell.tag & mask();
    while (cells_[at].item != kNone) at = (at + 1) & mask();
    cells_[at] = cell;
  }

  std::vector<Cell> cells_;
  std::size_t size_ = 0;
};

/// A map from names, which must outlive it. Adding an entry may move the others.
template <typename T>
class NameMap {
 public:
  explicit NameMap(std::size_t expected = 0) : index_(expected) { entries_.reserve(expected); }

  const T* find(std::string_view name) const {
    const std::uint32_t at = locate(name, hashOf(name));
    return at == HashIndex::kNone ? nullptr : &entries_[at].second;
  }

  T& operator[](std::string_view name) {
    const std::uint64_t hash = hashOf(name);
    if (const std::uint32_t at = locate(name, hash); at != HashIndex::kNone)
      return entries_[at].second;
    index_.add(hash, static_cast<std::uint32_t>(entries_.size()));
    return entries_.emplace_back(name, T()).second;
  }

 private:
  static std::uint64_t hashOf(std::string_view name) { return std::hash<std::string_view>()(name); }
  std::uint32_t locate(std::string_view name, std::uint64_t hash) const {
    return index_.find(hash, [&](std::uint32_t at) { return entries_[at].first == name; });
  }

  HashIndex index_;
  std::vector<std::pair<std::string_view, T>> entries_;
};

}  // namespace nom
