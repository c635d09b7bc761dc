// The nodes that a pass has met so far, by their hash.
#pragma once

#include "nomnigraph/Internal/HashIndex.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

class Seen {
 public:
  explicit Seen(const repr::Rewriter& rw) : rw_(rw) {}

  /// An earlier node that `isSame` accepts, of this block or one around it. If there is none,
  /// `node` is remembered. What belongs to no block has a null one.
  repr::NodeRef findOrAdd(std::uint64_t hash, const repr::Block* block, repr::NodeRef node,
                          FunctionRef<bool(repr::NodeRef)> isSame) {
    // With the block in the hash, the like nodes of many branches do not pile up in one place.
    const auto within = [&](const repr::Block* each) {
      return (hash ^ std::hash<const void*>()(each)) * 0x9e3779b97f4a7c15;
    };
    const repr::Block* outer = block;
    do {
      const std::uint32_t found = index_.find(within(outer), [&](std::uint32_t at) {
        return entries_[at].block == outer && entries_[at].hash == hash &&
               rw_.has(entries_[at].node) && isSame(entries_[at].node);
      });
      if (found != HashIndex::kNone) return entries_[found].node;
      outer = outer ? outer->parent() : nullptr;
    } while (outer);
    index_.add(within(block), static_cast<std::uint32_t>(entries_.size()));
    entries_.push_back({node, block, hash});
    return nullptr;
  }

 private:
  struct Entry {
    repr::NodeRef node;
    const repr::Block* block;
    std::uint64_t hash;
  };

  const repr::Rewriter& rw_;
  HashIndex index_;
  std::vector<Entry> entries_;
};

}  // namespace nom::transforms
