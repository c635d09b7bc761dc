#include "Layers.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "Repeats.h"

namespace nom::converters::scene {
namespace {

using Link = Unit::Link;

/// An encoder and a decoder have a spine each.
constexpr int kMostSpines = 4;
constexpr std::size_t kShortestSpine = 8;
/// Drawing layers once must save this many boxes; more if they have neither weights nor products.
constexpr std::size_t kLeastSaving = 6, kLeastLightSaving = 16;

/// The heaviest path through the units that are free, and its wires.
std::pair<std::vector<Index>, std::vector<Wire*>> heaviestPath(const std::vector<Unit>& units,
                                                               const std::vector<bool>& isFree) {
  std::vector<std::size_t> gain(units.size());
  std::vector<const Link*> from(units.size());
  Index last = kNone;
  for (Index at = 0; at < units.size(); ++at) {
    if (!isFree[at] || !units[at].isFed || units[at].isSize) continue;
    for (const Link& link : units[at].inputs) {
      // A tie goes the same way in every layer.
      if (link.isStrong && gain[link.unit] > 0 &&
          (!from[at] ||
           std::pair(gain[link.unit], link.ends) > std::pair(gain[from[at]->unit], from[at]->ends)))
        from[at] = &link;
    }
    gain[at] = units[at].weight + (from[at] ? gain[from[at]->unit] : 0);
    if (last == kNone || gain[at] > gain[last]) last = at;
  }
  std::vector<Index> path;
  std::vector<Wire*> wires;
  for (Index at = last; at != kNone; at = from[at] ? from[at]->unit : kNone) {
    path.push_back(at);
    if (from[at]) wires.push_back(from[at]->wire);
  }
  std::ranges::reverse(path);
  return {path, wires};
}

class Spine {
 public:
  Spine(const Scene& scene, const std::vector<Unit>& units, std::vector<Index> path,
        const std::vector<bool>& isFree)
      : scene_(scene),
        units_(units),
        path_(std::move(path)),
        isFree_(isFree),
        facts_(units.size()) {
    for (std::size_t place = 0; place < path_.size(); ++place) {
      if (units_[path_[place]].isHeavy()) heavyPlaces_.push_back(place);
    }
    findOwners();
    hashUnits();
  }

  /// Adds the stacks along it, and takes their units and its own from those that are free.
  void addStacks(Layering& layering, std::vector<bool>& isFree) {
    std::vector<std::uint64_t> tokens;
    for (const Index unit : path_) tokens.push_back(facts_[unit].hash);
    std::vector<Index> layerAt(path_.size(), kNone);
    std::vector<Repeat> chosen;
    Index layers = 0;
    for (const Repeat& found : findRepeats(tokens)) {
      const Repeat repeat = withinOneScope(atNarrowestCuts(longestFreePart(found, layerAt)));
      if (!isWorthIt(repeat)) continue;
      for (std::size_t at = repeat.start; at < repeat.end; ++at)
        layerAt[at] = layers + static_cast<Index>((at - repeat.start) / repeat.period);
      layers += static_cast<Index>(repeat.count());
      stackOf_.resize(layers, static_cast<Index>(chosen.size()));
      chosen.push_back(repeat);
    }
    for (Facts& each : facts_) each.layer = each.owner == kNone ? kNone : layerAt[each.owner];
    absorbHelpers();
    absorbDetours();
    std::vector<Layer> all(layers);
    for (Index unit = 0; unit < units_.size(); ++unit) {
      const Facts& facts = facts_[unit];
      if (facts.layer != kNone) all[facts.layer].units.push_back(unit);
      if (facts.layer != kNone && facts.isOnSpine) all[facts.layer].spine.push_back(unit);
      if (facts.isMain || facts.isOnSpine) layering.isMain[unit] = true;
      if (facts.layer != kNone || facts.owner != kNone) isFree[unit] = false;
    }
    for (auto next = all.begin(); const Repeat& repeat : chosen) {
      Stack& stack = layering.stacks.emplace_back();
      for (std::size_t count = 0; count < repeat.count(); ++count)
        stack.layers.push_back(std::move(*next++));
      pairTwins(stack);
    }
  }

 private:
  struct Facts {
    /// The place on the spine that it belongs to.
    Index owner = kNone;
    Index layer = kNone;
    bool isOnSpine = false, isMain = false;
    /// Of it and what it is computed from, as far as that has the same owner or is not main.
    std::uint64_t hash = 0;
    /// The same with the values of small constants; and of the marks on its sizes.
    std::uint64_t exact = 0, marks = 0;
    /// What it is to its layer.
    std::uint64_t role = 0;
  };

  void findOwners() {
    // What comes before the first weights, such as token numbers, is the source of masks too.
    const std::size_t start = heavyPlaces_.empty() ? 0 : heavyPlaces_.front();
    for (Index place = 0; const Index unit : path_) {
      facts_[unit] = {.owner = place, .isOnSpine = true, .isMain = place >= start};
      ++place;
    }
    for (Index unit = 0; unit < units_.size(); ++unit) {
      for (const Link& link : units_[unit].inputs)
        facts_[unit].isMain =
            facts_[unit].isMain || (isFree_[unit] && link.isStrong && facts_[link.unit].isMain);
    }
    crossing_.resize(path_.size() + 1);
    ownedBefore_.resize(path_.size() + 1);
    heavyBefore_.resize(path_.size() + 1);
    for (auto unit = static_cast<Index>(units_.size()); unit-- > 0;) {
      Facts& facts = facts_[unit];
      Index lastUser = 0;
      for (const Link& link : units_[unit].outputs) {
        const Index user = facts_[link.unit].owner;
        if (!link.isStrong || user == kNone) continue;
        if (facts.isMain && !facts.isOnSpine) facts.owner = std::min(facts.owner, user);
        lastUser = std::max(lastUser, user);
      }
      if (facts.owner == kNone) continue;
      ownedBefore_[facts.owner + 1] += units_[unit].boxes.size();
      heavyBefore_[facts.owner + 1] += units_[unit].isHeavy() ? 1 : 0;
      if (lastUser <= facts.owner) continue;
      ++crossing_[facts.owner + 1];
      --crossing_[lastUser + 1];
    }
    for (auto* sums : {&crossing_, &ownedBefore_, &heavyBefore_})
      std::partial_sum(sums->begin(), sums->end(), sums->begin());
  }

  void hashUnits() {
    for (Index index = 0; index < units_.size(); ++index) {
      const Unit& unit = units_[index];
      Facts& facts = facts_[index];
      // An input or an output of the model is never a step of a layer.
      facts.hash = unit.isEnd && facts.isOnSpine ? mix(unit.form, index) : unit.form;
      facts.marks = unit.isMarked && facts.owner == kNone ? unit.form : 0;
      for (const Index box : unit.boxes) {
        for (const Line& line : scene_.boxes[box].lines)
          facts.exact += unit.isEnd ? 0 : repr::hashName(line.text);
      }
      for (const Link& link : unit.inputs) {
        const Facts& from = facts_[link.unit];
        // The spine's own wires go without saying, and its first unit has none.
        if (facts.isOnSpine && link.wire->isMain) continue;
        const bool isAside = from.owner == kNone && !from.isMain;
        if (isAside) facts.marks += from.marks;
        if (link.isSize) {
          facts.hash += isAside ? from.marks : 0;
          continue;
        }
        if (isAside) facts.exact += mix(link.ends, from.exact);
        const bool isOwn = isAside || (from.owner == facts.owner && from.owner != kNone);
        const bool isEarlier = link.isStrong && facts.owner != kNone && from.owner != kNone;
        const std::uint64_t source = isOwn ? from.hash : isEarlier ? facts.owner - from.owner : 0;
        // Which part of a cache or a table it reads does not matter.
        facts.hash += mix(mix(unit.form, link.wire->slot),
                          isOwn && !isAside ? mix(source, link.ends) : source);
      }
    }
  }

  static Repeat longestFreePart(const Repeat& repeat, const std::vector<Index>& layerAt) {
    Repeat best{0, 0, repeat.period};
    for (std::size_t start = repeat.start, at = start; at < repeat.end; start = ++at) {
      while (at < repeat.end && layerAt[at] == kNone) ++at;
      if (at - start > best.end - best.start) best = {start, at, repeat.period};
    }
    return best;
  }

  /// A repeat could start anywhere in a period. A layer starts where the fewest values pass, and
  /// then where the names say so. Of equal places the last keeps a closing norm in its layer.
  Repeat atNarrowestCuts(const Repeat& repeat) const {
    if (repeat.count() < 2) return repeat;
    const auto from = [&](std::size_t start) {
      return Repeat{start, start + (repeat.end - start) / repeat.period * repeat.period,
                    repeat.period};
    };
    const auto faults = [&](std::size_t start) {
      const std::size_t cut = start + repeat.period;
      const Index common =
          scene_.commonFrame(units_[path_[cut - 1]].scope, units_[path_[cut]].scope);
      return std::tuple(crossing_[cut], scene_.frames[scopeAcross(cut)].depth,
                        scene_.frames[common].depth, ~from(start).count(), ~start);
    };
    return from(
        std::ranges::min(std::views::iota(repeat.start, repeat.start + repeat.period), {}, faults));
  }

  /// Two or three stretches can be alike by chance. They are layers only if the names agree: all
  /// lie side by side in one scope, and none reaches out of it.
  Repeat withinOneScope(const Repeat& repeat) const {
    constexpr std::size_t kBeyondChance = 4;
    if (repeat.count() >= kBeyondChance) return repeat;
    std::vector<Index> scopes(repeat.count(), kNone);
    const auto meet = [&](Index one, Index other) {
      return one == kNone ? other : scene_.commonFrame(one, other);
    };
    for (std::size_t at = 0; at < repeat.count() * repeat.period; ++at) {
      const Unit& unit = units_[path_[repeat.start + at]];
      if (unit.isHeavy()) scopes[at / repeat.period] = meet(scopes[at / repeat.period], unit.scope);
    }
    if (scopes.empty() || scopes.front() == kNone) return repeat;
    const auto between = [&](std::size_t layer) {
      return scene_.commonFrame(scopes[layer], scopes[layer + 1]);
    };
    const auto ownsItsScopes = [&](std::size_t layer) {
      // Its ends lie in scopes that its neighbours along the spine have no part of.
      const std::size_t start = repeat.start + layer * repeat.period;
      return std::ranges::all_of(std::array{start, start + repeat.period}, [&](std::size_t cut) {
        return scene_.frames[scopeAcross(cut)].depth <= scene_.frames[scopes[layer]].depth;
      });
    };
    Repeat best{0, 0, repeat.period};
    for (std::size_t first = 0; first < scopes.size(); ++first) {
      std::size_t end = first;
      while (end < scopes.size() && ownsItsScopes(end) &&
             (end < first + 2 || between(end - 1) == between(first)))
        ++end;
      if (end - first > best.count())
        best = {repeat.start + first * repeat.period, repeat.start + end * repeat.period,
                repeat.period};
    }
    return best;
  }

  /// The scope around the nearest heavy units before and from a place on the spine.
  Index scopeAcross(std::size_t cut) const {
    const auto after = std::ranges::lower_bound(heavyPlaces_, cut);
    if (after == heavyPlaces_.end() || after == heavyPlaces_.begin()) return 0;
    return scene_.commonFrame(units_[path_[*(after - 1)]].scope, units_[path_[*after]].scope);
  }

  bool isWorthIt(const Repeat& repeat) const {
    if (repeat.count() < 2) return false;
    const std::size_t end = repeat.start + repeat.period;
    const bool isHeavy = heavyBefore_[end] > heavyBefore_[repeat.start];
    return (repeat.count() - 1) * (ownedBefore_[end] - ownedBefore_[repeat.start]) >=
           (isHeavy ? kLeastSaving : kLeastLightSaving);
  }

  /// The one layer that these links lead to, or kNone. `mayLeave` ignores those that lead to none.
  Index onlyLayerOf(const std::vector<Link>& links, bool mayLeave) const {
    Index layer = kNone;
    for (const Link& link : links) {
      const Facts& other = facts_[link.unit];
      if (mayLeave && other.layer == kNone && !other.isMain) continue;
      if (other.layer == kNone || (layer != kNone && layer != other.layer)) return kNone;
      layer = other.layer;
    }
    return layer;
  }

  bool isLoose(Index unit) const {
    return isFree_[unit] && facts_[unit].owner == kNone && facts_[unit].layer == kNone;
  }

  /// What comes from a layer and goes back into its stack, such as a mask that is cut to the size
  /// of the first keys, joins the layer that it comes from.
  void absorbDetours() {
    std::vector<Index> firstUser(units_.size(), kNone), lastMaker(units_.size(), kNone);
    for (auto unit = static_cast<Index>(units_.size()); unit-- > 0;) {
      for (const Link& link : units_[unit].outputs)
        firstUser[unit] = std::min(
            firstUser[unit], isLoose(link.unit) ? firstUser[link.unit] : facts_[link.unit].layer);
    }
    for (Index unit = 0; unit < units_.size(); ++unit) {
      Index& maker = lastMaker[unit];
      for (const Link& link : units_[unit].inputs) {
        const Index layer = isLoose(link.unit) ? lastMaker[link.unit] : facts_[link.unit].layer;
        if (layer != kNone) maker = maker == kNone ? layer : std::max(maker, layer);
      }
      if (isLoose(unit) && maker != kNone && firstUser[unit] != kNone &&
          stackOf_[maker] == stackOf_[firstUser[unit]])
        facts_[unit].layer = maker;
    }
  }

  /// A layer takes in what only it reads, such as its cache, and light work on what only it makes.
  void absorbHelpers() {
    for (auto unit = static_cast<Index>(units_.size()); unit-- > 0;) {
      if (isLoose(unit)) facts_[unit].layer = onlyLayerOf(units_[unit].outputs, false);
    }
    for (Index unit = 0; unit < units_.size(); ++unit) {
      if (isLoose(unit) && !units_[unit].isHeavy() && !units_[unit].isMarked)
        facts_[unit].layer = onlyLayerOf(units_[unit].inputs, true);
    }
  }

  /// For each role that only one unit of the layer has, that unit.
  std::unordered_map<std::uint64_t, Index> rolesIn(const Layer& layer) {
    const Index own = facts_[layer.units.front()].layer;
    for (std::size_t place = 0; const Index unit : layer.spine) facts_[unit].role = mix(1, place++);
    for (const Index unit : layer.units | std::views::reverse) {
      for (const Link& link : units_[unit].outputs) {
        const Facts& user = facts_[link.unit];
        if (!facts_[unit].isOnSpine && user.layer == own && user.role != 0 &&
            link.isSize == units_[unit].isSize)
          facts_[unit].role += mix(user.role, link.ends);
      }
    }
    std::unordered_map<std::uint64_t, Index> roles;
    for (const Index unit : layer.units) {
      const bool leadsOut = facts_[unit].role == 0;
      for (const Link& link : units_[unit].inputs) {
        if (leadsOut && facts_[link.unit].layer == own)
          facts_[unit].role += mix(mix(facts_[link.unit].role, link.ends), units_[unit].form);
      }
      if (const auto [entry, isNew] = roles.try_emplace(facts_[unit].role, unit); !isNew)
        entry->second = kNone;
    }
    return roles;
  }

  void pairTwins(Stack& stack) {
    std::vector<std::unordered_map<std::uint64_t, Index>> roles;
    for (const Layer& layer : stack.layers) roles.push_back(rolesIn(layer));
    std::vector<Index> twins;
    for (const Index unit : stack.layers.front().units) {
      twins.clear();
      for (const auto& each : roles) {
        const auto found = each.find(facts_[unit].role);
        if (found == each.end() || found->second == kNone ||
            units_[found->second].form != units_[unit].form ||
            units_[found->second].boxes.size() != units_[unit].boxes.size())
          break;
        twins.push_back(found->second);
      }
      if (twins.size() < roles.size()) continue;
      for (std::size_t index = 0; index < twins.size(); ++index)
        stack.layers[index].twins.push_back(twins[index]);
      const auto differs = [&](Index twin) { return facts_[twin].exact != facts_[unit].exact; };
      if (facts_[unit].owner != kNone && std::ranges::any_of(twins, differs))
        stack.varying.push_back(unit);
    }
  }

  const Scene& scene_;
  const std::vector<Unit>& units_;
  const std::vector<Index> path_;
  const std::vector<bool> isFree_;
  std::vector<Facts> facts_;
  std::vector<std::size_t> heavyPlaces_;
  /// For each layer.
  std::vector<Index> stackOf_;
  /// For each place on the spine: the values that pass into it or beyond, and the boxes and the
  /// heavy units that belong to earlier places.
  std::vector<std::size_t> crossing_, ownedBefore_, heavyBefore_;
};

}  // namespace

Layering findLayers(const Scene& scene, const std::vector<Unit>& units, bool findsStacks) {
  Layering layering{.isMain = std::vector<bool>(units.size())};
  std::vector<bool> isFree(units.size(), true);
  for (int round = 0; round < kMostSpines; ++round) {
    auto [path, wires] = heaviestPath(units, isFree);
    const bool isHeavy =
        std::ranges::any_of(path, [&](Index unit) { return units[unit].isHeavy(); });
    if (round > 0 && (!isHeavy || path.size() < kShortestSpine)) break;
    for (Wire* wire : wires) wire->isMain = true;
    if (!findsStacks || path.size() < kShortestSpine) break;
    Spine(scene, units, std::move(path), isFree).addStacks(layering, isFree);
  }
  return layering;
}

}  // namespace nom::converters::scene
