#include <algorithm>

#include "Capture.h"
#include "Labels.h"
#include "Structure.h"
#include "nomnigraph/Converters/Pictures.h"

namespace nom::converters {
namespace {

using namespace scene;

class Outliner {
 public:
  explicit Outliner(const Scene& scene)
      : scene_(scene), tallies_(talliesOfFrames(scene)), items_(scene.frames.size()) {
    for (Index index = 0; index < scene.boxes.size(); ++index) {
      const Box& box = scene.boxes[index];
      if (box.cost.parameters + box.cost.multiplyAdds > 0)
        items_[box.frame].push_back({.box = index});
    }
    // A frame is listed where its last operator is.
    std::vector<Index> last(scene.frames.size());
    for (Index box = 0; box < scene.boxes.size(); ++box) {
      if (!scene.boxes[box].isEnd()) last[scene.boxes[box].frame] = box;
    }
    for (auto frame = static_cast<Index>(last.size()); frame-- > 1;) {
      const Index parent = scene.frames[frame].parent;
      last[parent] = std::max(last[parent], last[frame]);
      items_[parent].push_back({frame, last[frame]});
    }
    leadsToStack_.resize(scene.frames.size());
    for (auto frame = static_cast<Index>(last.size()); frame-- > 1;) {
      const bool isLarge = tallies_[frame].operators > tallies_[0].operators / 5;
      if (leadsToStack_[frame] || (isLarge && scene.frames[frame].origin == Frame::Origin::Stack))
        leadsToStack_[scene.frames[frame].parent] = true;
    }
    for (auto& items : items_) std::ranges::stable_sort(items, {}, &Item::box);
  }

  std::vector<OutlinePart> downTo(std::size_t depth) {
    deepest_ = depth;
    parts_ = {partOf(0, "the model", tallies_[0])};
    addInside(0, 1);
    return std::move(parts_);
  }

 private:
  /// An inner frame, or else a box.
  struct Item {
    Index frame = kNone, box = kNone;
  };

  static OutlinePart partOf(std::size_t depth, std::string title, const Tally& tally) {
    return {depth,           std::move(title),      0,
            tally.operators, tally.cost.parameters, tally.cost.multiplyAdds};
  }

  void addInside(Index frame, std::size_t depth) {
    if (depth > deepest_ && !leadsToStack_[frame]) return;
    const Tally& whole = tallies_[frame];
    for (const auto [inner, box] : items_[frame]) {
      if (inner != kNone) {
        addFrame(inner, depth);
        continue;
      }
      // An operator is listed if it is a good part of its frame, but not nearly all of it.
      if (whole.cost.parameters < tallies_[0].cost.parameters / 1000) continue;
      const Cost& cost = scene_.boxes[box].cost;
      const auto stands = [](double own, double all) { return own > all / 20 && own < all * 0.9; };
      if (stands(cost.parameters, whole.cost.parameters) ||
          stands(cost.multiplyAdds, whole.cost.multiplyAdds))
        parts_.push_back(
            {depth, scene_.boxes[box].title, 0, 1, cost.parameters, cost.multiplyAdds});
    }
  }

  void addFrame(Index index, std::size_t depth) {
    const Frame& frame = scene_.frames[index];
    const Tally& tally = tallies_[index];
    const bool isStack = frame.origin == Frame::Origin::Stack;
    if (!isStack && tally.operators == tallies_[frame.parent].operators)
      return addInside(index, depth);
    const bool isSlight =
        tally.cost.parameters + tally.cost.multiplyAdds == 0 &&
        tally.operators < std::max<std::size_t>(3, tallies_[frame.parent].operators / 100);
    if (isSlight) return;
    parts_.push_back(partOf(depth, frame.title, tally));
    parts_.back().layers = isStack ? frame.layers : 0;
    addInside(isStack ? index + 1 : index, depth + 1);
  }

  const Scene& scene_;
  const std::vector<Tally> tallies_;
  std::vector<std::vector<Item>> items_;
  /// A large stack is listed however deep it lies.
  std::vector<bool> leadsToStack_;
  std::vector<OutlinePart> parts_;
  std::size_t deepest_ = 0;
};

}  // namespace

std::vector<OutlinePart> outline(const repr::NNModule& module) {
  constexpr std::size_t kMostParts = 40, kDeepest = 8;
  Scene scene = capture(module, {.isBrief = true});
  findStructure(scene, true);
  Outliner outliner(scene);
  std::vector<OutlinePart> parts = outliner.downTo(1);
  for (std::size_t depth = 2; depth <= kDeepest; ++depth) {
    std::vector<OutlinePart> finer = outliner.downTo(depth);
    if (finer.size() > kMostParts) break;
    parts = std::move(finer);
  }
  return parts;
}

}  // namespace nom::converters
