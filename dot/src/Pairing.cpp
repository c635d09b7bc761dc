// Pairs boxes from the surest evidence to the weakest, and lets each new pair spread along its
// wires. Every round groups the boxes that are left by some hash.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "Diff.h"

namespace nom::converters::scene {
namespace {

using Hash = std::uint64_t;
using Hashes = std::vector<Hash>;
using repr::hashName;

struct Side {
  explicit Side(const Scene& given)
      : scene(given), links(given), order(links.order()), partner(given.boxes.size(), kNone) {
    for (const Box& box : scene.boxes) {
      const Frame* block = &scene.frames[box.frame];
      while (block->kind == Frame::Kind::Scope) block = &scene.frames[block->parent];
      kind.push_back(mix(mix(static_cast<Hash>(box.kind), hashName(block->title)),
                         box.kind == Box::Kind::Operator ? hashName(box.title) : box.position));
      Hash lines = 0;
      for (const Line& line : box.lines) lines += line.content;
      content.push_back(mix(kind.back(), lines));
    }
  }

  const Scene& scene;
  Links links;
  std::vector<Index> order, partner;
  /// What a box does, and that with its attributes and constants.
  Hashes kind, content;
  /// The same for both boxes of a pair, and growing with the order of `after`; 0 without one.
  Hashes pair = Hashes(partner.size());
  /// The box with all that leads to it, and with all that follows from it.
  Hashes past, future;
  /// The nearest pairs before and after it.
  Hashes above, below;
};

Hash portOf(const Wire& wire) { return mix(wire.result, wire.slot); }

void hashSurroundings(Side& side) {
  const auto own = [&](Index box) { return mix(side.content[box], side.pair[box]); };
  side.past = side.future = Hashes(side.partner.size());
  for (const Index box : side.order) {
    Hash sum = 0;
    for (const Wire* wire : side.links.into(box)) sum += mix(side.past[wire->from], portOf(*wire));
    side.past[box] = mix(own(box), sum);
  }
  for (const Index box : side.order | std::views::reverse) {
    Hash sum = 0;
    for (const Wire* wire : side.links.outOf(box)) sum += mix(side.future[wire->to], portOf(*wire));
    side.future[box] = mix(own(box), sum);
  }
}

void findNearestPairs(Side& side) {
  side.above = side.below = side.pair;
  for (const Index box : side.order) {
    if (side.pair[box] != 0) continue;
    for (const Wire* wire : side.links.into(box))
      side.above[box] = std::max(side.above[box], side.above[wire->from]);
  }
  for (const Index box : side.order | std::views::reverse) {
    if (side.pair[box] != 0) continue;
    side.below[box] = kNone;
    for (const Wire* wire : side.links.outOf(box))
      side.below[box] = std::min(side.below[box], side.below[wire->to]);
  }
}

class Pairing {
 public:
  Pairing(const Scene& before, const Scene& after) : sides_{Side(before), Side(after)} {}

  std::vector<Index> run() {
    pairEnds();
    for (Side& side : sides_) hashSurroundings(side);
    pairAll(Ties::InOrder,
            [](const Side& s, Index box) { return mix(s.past[box], s.future[box]); });
    pairAll(Ties::Leave, [](const Side& s, Index box) {
      return s.scene.boxes[box].hasWeights ? s.content[box] : kSkip;
    });
    pairAll(Ties::Leave, [](const Side& s, Index box) { return s.past[box]; });
    pairAll(Ties::Leave, [](const Side& s, Index box) { return s.future[box]; });
    for (const auto likeness : {&Side::content, &Side::kind}) {
      spread(likeness, 0);
      // What lies between two changes has no paired neighbour, but the same pairs around it.
      for (const int sides : {3, 1, 2}) {
        const std::size_t known = paired_.size();
        for (Side& side : sides_) findNearestPairs(side);
        pairAll(sides == 3 ? Ties::InOrder : Ties::Leave, [&](const Side& s, Index box) {
          return mix(mix((s.*likeness)[box], (sides & 1) != 0 ? s.above[box] : 0),
                     (sides & 2) != 0 ? s.below[box] : 0);
        });
        spread(likeness, known);
      }
    }
    return sides_[0].partner;
  }

 private:
  /// What to do where several boxes of one side have the same key.
  enum class Ties : std::uint8_t { Leave, InOrder };
  using Keyed = std::array<std::vector<std::pair<Hash, Index>>, 2>;
  static constexpr Hash kSkip = 0;

  void join(Index before, Index after) {
    if (sides_[0].partner[before] != kNone || sides_[1].partner[after] != kNone) return;
    sides_[0].partner[before] = after;
    sides_[1].partner[after] = before;
    sides_[0].pair[before] = sides_[1].pair[after] = Hash{after} + 1;
    paired_.push_back(before);
  }

  void pairEqual(const Keyed& keyed, Ties ties) {
    if (keyed[0].empty() || keyed[1].empty()) return;
    struct Bucket {
      std::vector<Index> after;
      std::size_t before = 0, taken = 0;
    };
    std::unordered_map<Hash, Bucket> buckets;
    for (const auto& [key, box] : keyed[1]) buckets[key].after.push_back(box);
    for (const auto& [key, box] : keyed[0]) ++buckets[key].before;
    for (const auto& [key, box] : keyed[0]) {
      Bucket& bucket = buckets[key];
      if (ties == Ties::Leave && (bucket.before > 1 || bucket.after.size() > 1)) continue;
      if (bucket.taken < bucket.after.size()) join(box, bucket.after[bucket.taken++]);
    }
  }

  template <typename Key>
  void pairAll(Ties ties, const Key& keyOf) {
    Keyed keyed;
    for (std::size_t side = 0; side < 2; ++side) {
      for (Index box = 0; box < sides_[side].partner.size(); ++box) {
        const Hash key = sides_[side].partner[box] == kNone ? keyOf(sides_[side], box) : kSkip;
        if (key != kSkip) keyed[side].emplace_back(key, box);
      }
    }
    pairEqual(keyed, ties);
  }

  void pairEnds() {
    pairAll(Ties::InOrder, [](const Side& s, Index box) {
      const Box& end = s.scene.boxes[box];
      return end.isEnd() ? mix(s.kind[box], hashName(end.name)) : kSkip;
    });
    for (const auto likeness : {&Side::content, &Side::kind}) {
      pairAll(Ties::InOrder, [&](const Side& s, Index box) {
        return s.scene.boxes[box].isEnd() ? (s.*likeness)[box] : kSkip;
      });
    }
  }

  /// Pairs the like neighbours of each pair from number `next` on, and theirs in turn.
  void spread(Hashes Side::* likeness, std::size_t next) {
    for (; next < paired_.size(); ++next) {
      const std::array boxes{paired_[next], sides_[0].partner[paired_[next]]};
      const auto neighbours = [&](Hashes Side::* by) {
        Keyed keyed;
        for (std::size_t index = 0; index < 2; ++index) {
          const Side& side = sides_[index];
          const auto offer = [&](const Wire& wire, Index other, Hash direction) {
            if (side.partner[other] == kNone)
              keyed[index].emplace_back(mix(mix((side.*by)[other], portOf(wire)), direction),
                                        other);
          };
          for (const Wire* wire : side.links.into(boxes[index])) offer(*wire, wire->from, 0);
          for (const Wire* wire : side.links.outOf(boxes[index])) offer(*wire, wire->to, 1);
        }
        return keyed;
      };
      pairEqual(neighbours(&Side::content), Ties::Leave);
      if (likeness != &Side::content) pairEqual(neighbours(likeness), Ties::Leave);
    }
  }

  std::array<Side, 2> sides_;
  std::vector<Index> paired_;
};

}  // namespace

std::vector<Index> pairBoxes(const Scene& before, const Scene& after) {
  return Pairing(before, after).run();
}

}  // namespace nom::converters::scene
