#include "Sizes.h"

#include <algorithm>
#include <map>
#include <set>

#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// Axes that change together, each as an input and one of its axes.
using Group = std::vector<std::pair<std::size_t, std::size_t>>;

struct Groups {
  /// By name, or, without one, by their place in inputs of one type.
  std::vector<Group> alike;
  /// Single axes, since a name may lie, and all but the batch, as for the sides of an image.
  std::vector<Group> others;
};

Groups groupsOf(const NNModule& module, const Feeds& given) {
  constexpr std::size_t kMostSingles = 8;
  std::map<std::string, std::size_t> places;
  Groups groups;
  Group inner;
  for (std::size_t index = 0; index < module.inputs().size(); ++index) {
    const NodeRef input = module.inputs()[index];
    const Type& type = nn::getType(input);
    if (!type.hasRank() || given.contains(nn::getName(input))) continue;
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
      if (type.dims()[axis].isConstant()) continue;
      const std::string key =
          type.dims()[axis].name().value_or(fmt::format("{} {}", toString(type), axis));
      const auto [entry, isNew] = places.try_emplace(key, groups.alike.size());
      if (isNew) groups.alike.emplace_back();
      groups.alike[entry->second].emplace_back(index, axis);
      if (axis > 0) inner.emplace_back(index, axis);
      if (!isNew && axis > 0 && groups.others.size() < kMostSingles)
        groups.others.push_back({{index, axis}});
    }
  }
  if (inner.size() > 1) groups.others.insert(groups.others.begin(), inner);
  return groups;
}

/// Lists of sizes to try, the likeliest first. Sizes that show little come last.
std::vector<std::set<std::int64_t>> candidatesFor(const Shapes& shapes, const Groups& groups,
                                                  const Ledger::Reach& reach) {
  constexpr std::int64_t kLargest = 4096;
  std::vector<std::int64_t> now;
  for (const Group& group : groups.alike)
    now.push_back(shapes[group.front().first][group.front().second]);
  std::set<std::int64_t> sums, near, wanted;
  for (std::size_t first = 0; first < now.size(); ++first) {
    near.insert({now[first], now[first] + 1, 2 * now[first]});
    for (std::size_t second = 0; second < first; ++second) sums.insert(now[first] + now[second]);
  }
  for (const std::int64_t size : reach.sizesAtFailure) {
    if (size > 1 && size <= kLargest) wanted.insert(size);
  }
  return {sums, near, wanted, {4}, {8}, {16}, {32}, {64}, {1}, {128}, {224}, {256}, {1024}, {0}};
}

}  // namespace

Shapes firstShapes(const NNModule& module, const SampleOptions& options, const Feeds& given) {
  std::map<std::string, std::int64_t> sizes;
  for (const NodeRef input : module.inputs()) {
    const auto found = given.find(nn::getName(input));
    const Type& type = nn::getType(input);
    if (found == given.end() || !type.hasRank() || type.rank() != found->second.rank()) continue;
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
      if (const auto name = type.dims()[axis].name())
        sizes.emplace(*name, found->second.shape()[axis]);
    }
  }
  Shapes shapes;
  for (const NodeRef input : module.inputs()) {
    Shape& shape = shapes.emplace_back();
    if (!nn::getType(input).hasRank()) continue;
    for (const Dim& dim : nn::getType(input).dims()) {
      // Unnamed sizes often have to agree, so they are all the same.
      const std::optional<std::string> name = dim.name();
      constexpr std::int64_t kMostKinds = 8;
      const std::int64_t next =
          options.size + (options.varySizes ? std::ssize(sizes) % kMostKinds : 0);
      shape.push_back(name ? sizes.emplace(*name, next).first->second
                           : dim.constant().value_or(options.size));
    }
  }
  return shapes;
}

// A climb: of the changes to one group, it takes the first with which the run gets further.
Shapes solveShapes(const NNModule& module, const Ledger& ledger, Shapes start, const Feeds& given) {
  constexpr double kLargestInput = 1 << 22, kLeastBudget = 4e9, kRunsInBudget = 40;
  const Groups groups = groupsOf(module, given);
  if (groups.alike.empty()) return start;
  Effort effort;
  const auto reachOn = [&](const Shapes& shapes) {
    return ledger.reach({.feeds = makeInputs(module, shapes, {}, 0, given)}, effort);
  };
  Ledger::Reach best = reachOn(start);
  const double budget = kLeastBudget + kRunsInBudget * effort.spent;

  std::set<Shapes> tried{start};
  const auto tryChange = [&](const Group& group, std::int64_t size) {
    Shapes shapes = start;
    for (const auto& [input, axis] : group) shapes[input][axis] = size;
    const auto isHuge = [&](const auto& place) {
      double count = 1;
      for (const std::int64_t each : shapes[place.first]) count *= static_cast<double>(each);
      return count > kLargestInput;
    };
    if (effort.spent > budget || std::ranges::any_of(group, isHuge) || !tried.insert(shapes).second)
      return false;
    Ledger::Reach reach = reachOn(shapes);
    if (reach.operators <= best.operators) return false;
    best = std::move(reach);
    start = std::move(shapes);
    return true;
  };
  const auto climb = [&] {
    for (const std::set<std::int64_t>& sizes : candidatesFor(start, groups, best)) {
      for (const auto* some : {&groups.alike, &groups.others}) {
        for (const Group& group : *some) {
          if (std::ranges::any_of(sizes, [&](std::int64_t size) { return tryChange(group, size); }))
            return true;
        }
      }
    }
    return false;
  };
  while (!best.isWhole && climb()) {
  }
  return start;
}

}  // namespace nom::transforms
