#include "Structure.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "Labels.h"
#include "Layers.h"

namespace nom::converters::scene {
namespace {

using Origin = Frame::Origin;

class Structurer {
 public:
  Structurer(Scene& scene, bool findsStacks)
      : scene_(scene), finder_(scene), findsStacks_(findsStacks) {}

  /// Goes on into blocks, functions and layers, which may have stacks of their own.
  void run() {
    std::vector<Index> all(scene_.boxes.size());
    std::iota(all.begin(), all.end(), 0);
    waiting_.emplace_back(0, std::move(all));
    while (!waiting_.empty()) {
      const auto [frame, boxes] = std::move(waiting_.back());
      waiting_.pop_back();
      units_ = finder_.unitsIn(frame, boxes);
      const Layering layering = findLayers(scene_, units_, findsStacks_);
      isPlaced_.assign(units_.size(), false);
      vacated_.clear();
      for (const Stack& stack : layering.stacks) addStack(stack);
      if (!layering.stacks.empty() && scene_.frames[frame].origin != Origin::Layer)
        addAsides(layering);
      for (Index unit = 0; unit < units_.size(); ++unit) {
        if (units_[unit].frame != kNone && !isPlaced_[unit])
          waiting_.emplace_back(units_[unit].frame, units_[unit].boxes);
      }
    }
  }

 private:
  Index add(Frame frame, Index parent) {
    frame.parent = parent;
    frame.depth = scene_.frames[parent].depth + (frame.kind == Frame::Kind::Scope ? 1 : 0);
    scene_.frames.push_back(std::move(frame));
    return static_cast<Index>(scene_.frames.size() - 1);
  }

  bool encloses(Index outer, Index inner) const {
    return scene_.commonFrame(outer, inner) == outer;
  }

  /// The scope that holds a layer's weights.
  Index scopeOf(const Layer& layer) const {
    const bool hasHeavy =
        std::ranges::any_of(layer.spine, [&](Index unit) { return units_[unit].isHeavy(); });
    Index common = kNone;
    for (const Index unit : layer.spine) {
      if (hasHeavy && !units_[unit].isHeavy()) continue;
      common =
          common == kNone ? units_[unit].scope : scene_.commonFrame(common, units_[unit].scope);
    }
    return common;
  }

  /// Moves a unit into `home`, with copies of those of its frames that lie inside `base`.
  void move(const Unit& unit, Index base, Index home, std::unordered_map<Index, Index>& copies) {
    const Index stop = encloses(base, unit.scope) ? base : unit.scope;
    for (const Index box : unit.boxes) {
      std::vector<Index> chain;
      for (Index at = scene_.boxes[box].frame; at != stop; at = scene_.frames[at].parent)
        chain.push_back(at);
      Index frame = home;
      for (const Index old : chain | std::views::reverse) {
        const auto [entry, isNew] = copies.try_emplace(old);
        if (isNew) entry->second = add(scene_.frames[old], frame);
        frame = entry->second;
      }
      scene_.boxes[box].frame = frame;
    }
  }

  void addStack(const Stack& stack) {
    std::vector<Index> scopes;
    for (const Layer& layer : stack.layers) scopes.push_back(scopeOf(layer));
    Index parent = scopes.front();
    for (const Index scope : scopes) parent = scene_.commonFrame(parent, scope);
    for (Index& scope : scopes) {
      while (scope != parent && scene_.frames[scope].parent != parent)
        scope = scene_.frames[scope].parent;
    }
    const bool isNamed = std::ranges::count(scopes, parent) == 0 &&
                         std::set(scopes.begin(), scopes.end()).size() == scopes.size();
    const std::string name =
        isNamed || ++unnamedStacks_ == 1 ? "layer" : fmt::format("layer{}", unnamedStacks_);
    const Index outer =
        add({.kind = Frame::Kind::Scope,
             .origin = Origin::Stack,
             .title = isNamed ? fmt::format("{} to {}", scene_.frames[scopes.front()].title,
                                            scene_.frames[scopes.back()].title)
                              : "layer",
             .layers = scopes.size()},
            parent);
    for (std::size_t index = 0; index < scopes.size(); ++index) {
      Frame frame = isNamed ? scene_.frames[scopes[index]]
                            : Frame{.kind = Frame::Kind::Scope,
                                    .title = fmt::format("layer.{}", index),
                                    .path = fmt::format("{}.{}", name, index)};
      frame.origin = Origin::Layer;
      addLayer(stack.layers[index], add(std::move(frame), outer), isNamed ? scopes[index] : parent);
      if (isNamed) vacated_.emplace(scopes[index], parent);
    }
    for (const Index unit : stack.varying)
      scene_.boxes[units_[unit].boxes.back()].lines.push_back({"differs between layers"});
  }

  void addLayer(const Layer& layer, Index frame, Index base) {
    const std::unordered_set<Index> twins(layer.twins.begin(), layer.twins.end());
    std::unordered_map<Index, Index> copies;
    std::vector<Index> boxes;
    for (const Index index : layer.units) {
      const Unit& unit = units_[index];
      // An input or an output that only some layers have must stay in sight.
      if (unit.isEnd && !twins.contains(index)) continue;
      move(unit, base, frame, copies);
      isPlaced_[index] = true;
      boxes.insert(boxes.end(), unit.boxes.begin(), unit.boxes.end());
    }
    for (const Index unit : layer.twins)
      std::ranges::copy(units_[unit].boxes, std::back_inserter(scene_.frames[frame].twins));
    std::ranges::sort(boxes);
    waiting_.emplace_back(frame, std::move(boxes));
  }

  /// An exporter puts what all layers share into the scope of the first that needs it.
  void hoistLeftovers() {
    for (Index index = 0; index < units_.size(); ++index) {
      Unit& unit = units_[index];
      for (Index at = unit.scope; !isPlaced_[index] && at != 0; at = scene_.frames[at].parent) {
        const auto found = vacated_.find(at);
        if (found == vacated_.end()) continue;
        (unit.frame == kNone ? scene_.boxes[unit.boxes[0]].frame
                             : scene_.frames[unit.frame].parent) = found->second;
        unit.scope = found->second;
        break;
      }
    }
  }

  /// Gathers what is not main by the input that it comes from, or else by what it is used for.
  void addAsides(const Layering& layering) {
    constexpr Index kSeveral = kNone - 1;
    constexpr std::size_t kLeastAside = 3;
    hoistLeftovers();
    const auto isAside = [&](Index unit) {
      return !layering.isMain[unit] && !isPlaced_[unit] && !units_[unit].isEnd &&
             units_[unit].frame == kNone;
    };
    const auto meet = [](Index& own, Index other) {
      if (other != kNone) own = own == kNone || own == other ? other : kSeveral;
    };
    std::vector<Index> sources(units_.size(), kNone);
    for (Index unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].isEnd) sources[unit] = unit;
      for (const Unit::Link& link : units_[unit].inputs) {
        if (isAside(unit) && !link.isSize) meet(sources[unit], sources[link.unit]);
      }
    }
    // Each group is known by its scope and its source, or else by its last unit.
    std::vector<Index> keys = sources;
    std::map<std::pair<Index, Index>, std::vector<Index>> groups;
    for (auto unit = static_cast<Index>(units_.size()); unit-- > 0;) {
      if (!isAside(unit)) continue;
      for (const Unit::Link& link : units_[unit].outputs) {
        if (sources[unit] == kNone)
          meet(keys[unit], isAside(link.unit) ? keys[link.unit] : kSeveral);
      }
      if (sources[unit] == kNone && keys[unit] >= kSeveral) keys[unit] = unit;
      groups[{units_[unit].scope, keys[unit]}].push_back(unit);
    }
    std::unordered_set<Index> withMain;
    for (Index unit = 0; unit < units_.size(); ++unit) {
      for (Index at = units_[unit].scope; layering.isMain[unit] && withMain.insert(at).second;)
        at = scene_.frames[at].parent;
    }
    for (const auto& [key, members] : groups) {
      const auto [scope, source] = key;
      // A scope of its own has set it aside already.
      if (members.size() < kLeastAside || !withMain.contains(scope)) continue;
      const bool isInput = source < kSeveral && units_[source].isEnd;
      const std::string title =
          isInput ? "from " + clippedAtStart(scene_.boxes[units_[source].boxes[0]].title, 40)
          : source == kSeveral ? "from several inputs"
                               : "from sizes and constants";
      const Index frame = add({.kind = Frame::Kind::Scope,
                               .origin = Origin::Aside,
                               .title = title,
                               .path = fmt::format("aside.{}", asides_++)},
                              scope);
      for (const Index unit : members) scene_.boxes[units_[unit].boxes[0]].frame = frame;
    }
  }

  Scene& scene_;
  UnitFinder finder_;
  const bool findsStacks_;
  std::vector<std::pair<Index, std::vector<Index>>> waiting_;
  std::size_t unnamedStacks_ = 0, asides_ = 0;

  // Of the frame at hand.
  std::vector<Unit> units_;
  std::vector<bool> isPlaced_;
  /// The scopes that layers have taken the place of, and what is around each.
  std::unordered_map<Index, Index> vacated_;
};

}  // namespace

void findStructure(Scene& scene, bool findsStacks) {
  Structurer(scene, findsStacks).run();
  untangle(scene);
}

std::vector<Index> laterLayers(const Scene& scene) {
  std::vector<Index> later(scene.frames.size(), kNone);
  for (Index index = 1; index < later.size(); ++index) {
    const Frame& frame = scene.frames[index];
    later[index] = later[frame.parent];
    // The first layer follows its stack at once.
    if (frame.origin == Origin::Layer && later[index] == kNone && index != frame.parent + 1)
      later[index] = index;
  }
  return later;
}

void showOneLayer(Scene& scene) {
  scene.showsOneLayer = true;
  const std::vector<Index> dropped = laterLayers(scene);
  if (std::ranges::count(dropped, kNone) == std::ssize(dropped)) return;
  std::vector<Index> twinOf(scene.boxes.size(), kNone);
  // Outer stacks come first.
  for (Index index = 1; index < scene.frames.size(); ++index) {
    const Frame& frame = scene.frames[index];
    for (std::size_t at = 0; dropped[index] == index && at < frame.twins.size(); ++at)
      twinOf[frame.twins[at]] = scene.frames[frame.parent + 1].twins[at];
  }
  for (Index box = 0; box < twinOf.size(); ++box) {
    Index shown = box;
    while (twinOf[shown] != kNone) shown = twinOf[shown];
    if (shown != box)
      scene.boxes[shown].cost.seconds += std::exchange(scene.boxes[box].cost.seconds, 0);
  }
  for (const Box& box : scene.boxes) {
    if (dropped[box.frame] == kNone) continue;
    std::shared_ptr<Tally>& unseen = scene.frames[scene.frames[dropped[box.frame]].parent].unseen;
    if (!unseen) unseen = std::make_shared<Tally>();
    unseen->add(box);
  }
  const auto stackOf = [&](Index box) {
    const Index layer = dropped[scene.boxes[box].frame];
    return layer == kNone ? kNone : scene.frames[layer].parent;
  };
  const auto isIn = [&](Index frame, Index box) {
    return scene.commonFrame(frame, scene.boxes[box].frame) == frame;
  };
  std::set<std::tuple<Index, Index, std::uint64_t>> known;
  std::erase_if(scene.wires, [&](Wire& wire) {
    const std::pair ends(wire.from, wire.to);
    while (wire.isInside() && (stackOf(wire.from) != kNone || stackOf(wire.to) != kNone)) {
      const bool movesStart = stackOf(wire.from) != kNone;
      Index& end = movesStart ? wire.from : wire.to;
      if (isIn(stackOf(end), movesStart ? wire.to : wire.from) || twinOf[end] == kNone) return true;
      end = twinOf[end];
      if (movesStart) wire.value = valueKey(end, wire.result);
    }
    const bool isNew = known.insert({wire.from, wire.to, wire.slot}).second;
    return !isNew && ends != std::pair(wire.from, wire.to);
  });
  std::vector<bool> kept;
  for (Box& box : scene.boxes) {
    kept.push_back(dropped[box.frame] == kNone);
    if (box.isEnd() && scene.frames[box.frame].origin == Origin::Layer)
      box.lines.push_back({"one for each layer"});
  }
  keepOnly(scene, kept);
}

std::vector<Tally> talliesOfFrames(const Scene& scene) {
  std::vector<Tally> tallies(scene.frames.size());
  for (const Box& box : scene.boxes) tallies[box.frame].add(box);
  for (auto frame = static_cast<Index>(tallies.size()); frame-- > 1;)
    tallies[scene.frames[frame].parent] += tallies[frame];
  return tallies;
}

}  // namespace nom::converters::scene
