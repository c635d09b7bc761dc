// A set of NodeRefs or EdgeRefs that lists them in the order in which they were added.
//
// Adding, finding and removing take O(1) on average. Removing moves the last one into the gap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Topology.h"

namespace nom {

template <typename Ref>
class RefSet {
 public:
  using value_type = Ref;
  using const_iterator = typename std::vector<Ref>::const_iterator;
  using iterator = const_iterator;

  RefSet() = default;
  explicit RefSet(std::vector<Ref> refs) : refs_(std::move(refs)) { reindex(); }

  iterator begin() const { return refs_.begin(); }
  iterator end() const { return refs_.end(); }
  std::size_t size() const { return refs_.size(); }
  bool empty() const { return refs_.empty(); }
  Ref operator[](std::size_t index) const { return refs_[index]; }

  /// Its place in the list, or kNoId.
  std::uint32_t indexOf(Ref ref) const { return positionOf(ref, refs_.size()); }
  bool contains(Ref ref) const { return indexOf(ref) != kNoId; }
  std::size_t count(Ref ref) const { return contains(ref) ? 1 : 0; }

  /// These return whether the set changed.
  bool insert(Ref ref) {
    if (contains(ref)) return false;
    refs_.push_back(ref);
    if (2 * refs_.size() <= slots_.size()) {
      slots_[slotOf(ref)] = static_cast<std::uint32_t>(refs_.size() - 1);
    } else if (refs_.size() > kFew) {
      reindex();
    }
    return true;
  }
  bool erase(Ref ref) {
    const std::uint32_t position = indexOf(ref);
    if (position == kNoId) return false;
    if (!slots_.empty()) {
      const std::size_t gap = slotOf(ref);
      slots_[slotOf(refs_.back())] = position;
      refs_[position] = refs_.back();
      close(gap);
    } else {
      refs_[position] = refs_.back();
    }
    refs_.pop_back();
    return true;
  }

 private:
  // So few are searched directly, which spares most sets a second allocation.
  static constexpr std::size_t kFew = 8;

  std::size_t after(std::size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
  std::size_t slotOf(Ref ref) const {
    std::size_t slot = ((ref.id() * 0x9e3779b97f4a7c15) >> 32) & (slots_.size() - 1);
    while (slots_[slot] != kNoId && refs_[slots_[slot]] != ref) slot = after(slot);
    return slot;
  }
  std::uint32_t positionOf(Ref ref, std::size_t known) const {
    if (!slots_.empty()) return slots_[slotOf(ref)];
    for (std::uint32_t position = 0; position < known; ++position) {
      if (refs_[position] == ref) return position;
    }
    return kNoId;
  }
  /// Empties a slot, and enters again those that may have probed past it.
  void close(std::size_t slot) {
    slots_[slot] = kNoId;
    for (slot = after(slot); slots_[slot] != kNoId; slot = after(slot)) {
      const std::uint32_t position = std::exchange(slots_[slot], kNoId);
      slots_[slotOf(refs_[position])] = position;
    }
  }
  /// Also drops repeats.
  void reindex() {
    if (refs_.size() > kFew) {
      std::size_t room = 4 * kFew;
      while (room < 2 * refs_.size()) room *= 2;
      slots_.assign(room, kNoId);
    }
    std::uint32_t kept = 0;
    for (const Ref ref : refs_) {
      if (positionOf(ref, kept) != kNoId) continue;
      if (!slots_.empty()) slots_[slotOf(ref)] = kept;
      refs_[kept++] = ref;
    }
    refs_.resize(kept);
  }

  std::vector<Ref> refs_;
  /// Positions in `refs_`, by linear probing.
  std::vector<std::uint32_t> slots_;
};

}  // namespace nom
