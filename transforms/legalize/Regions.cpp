// Finds the largest regions of a block that leave no cycle between them.
//
// An operator's stage counts how often a path to it leaves the accepted operators. Accepted
// neighbours of one stage can always be together, which does nearly all of the work in one sweep.
// Regions of different stages are then joined where no longer path runs between them.
#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_map>
#include <utility>

#include "nomnigraph/Internal/Single.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::transforms {
namespace {

using namespace repr;
using Indices = std::vector<std::size_t>;

bool isAcceptedWhole(NodeRef op, const NNModule& module, const rules::RuleSet& target) {
  if (nn::hasTrait(op, Trait::Internal) ||
      !rules::detail::whyNotAllowed(target, module, op).empty())
    return false;
  return std::ranges::all_of(nn::get<NeuralNetOperator>(op)->getBlocks(), [&](const auto& block) {
    return std::ranges::all_of(
        block->operators(), [&](NodeRef inner) { return isAcceptedWhole(inner, module, target); });
  });
}

class RegionFinder {
 public:
  RegionFinder(const Block& block, std::vector<bool> isAccepted)
      : ops_(block.operators()),
        isAccepted_(std::move(isAccepted)),
        leaders_(ops_.size()),
        users_(ops_.size()),
        places_(ops_.size()),
        seenIn_(ops_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    std::unordered_map<NodeRef, std::size_t> indices;
    for (std::size_t index = 0; index < ops_.size(); ++index) indices.emplace(ops_[index], index);
    for (std::size_t index = 0; index < ops_.size(); ++index) {
      for (const NodeRef result : nn::getOutputs(ops_[index])) {
        for (const auto& use : result->getOutEdges()) {
          const auto user = indices.find(nn::liftTo(use->head(), block));
          if (user != indices.end()) users_[index].push_back(user->second);
        }
      }
    }
  }

  void appendTo(std::vector<std::vector<NodeRef>>& regions) {
    joinWithinStages();
    sortGroups();
    for (bool again = true; std::exchange(again, false);) {
      for (const std::size_t group : Indices(order_))
        again = (group != kGone && leaderOf(group) == group && joinWithUser(group)) || again;
    }
    std::vector<std::vector<NodeRef>> members(ops_.size());
    for (std::size_t index = 0; index < ops_.size(); ++index)
      members[leaderOf(index)].push_back(ops_[index]);
    for (const std::size_t group : order_) {
      if (group != kGone && isAccepted_[group]) regions.push_back(std::move(members[group]));
    }
  }

 private:
  static constexpr std::size_t kGone = SIZE_MAX;

  std::size_t leaderOf(std::size_t index) {
    while (leaders_[index] != index) index = leaders_[index] = leaders_[leaders_[index]];
    return index;
  }

  /// The groups that read a group's results.
  const Indices& usersOf(std::size_t group) {
    Indices& users = users_[group];
    for (std::size_t& each : users) each = leaderOf(each);
    std::erase(users, group);
    std::ranges::sort(users);
    users.erase(std::unique(users.begin(), users.end()), users.end());
    return users;
  }

  void join(std::size_t group, std::size_t into) {
    leaders_[group] = into;
    if (users_[group].size() > users_[into].size()) users_[group].swap(users_[into]);
    std::ranges::copy(std::exchange(users_[group], {}), std::back_inserter(users_[into]));
  }

  void joinWithinStages() {
    Indices stages(ops_.size());
    const std::vector<Indices> direct = users_;
    for (std::size_t index = 0; index < ops_.size(); ++index) {
      for (const std::size_t user : direct[index])
        stages[user] = std::max(stages[user],
                                stages[index] + (isAccepted_[index] && !isAccepted_[user] ? 1 : 0));
    }
    for (std::size_t index = 0; index < ops_.size(); ++index) {
      for (const std::size_t user : direct[index]) {
        const std::size_t a = leaderOf(index), b = leaderOf(user);
        if (a != b && isAccepted_[a] && isAccepted_[b] && stages[a] == stages[b])
          join(std::min(a, b), std::max(a, b));
      }
    }
  }

  /// Into an order in which they can run, as near to the block's as may be.
  void sortGroups() {
    Indices waits(ops_.size());
    for (std::size_t group = 0; group < ops_.size(); ++group) {
      for (const std::size_t user : usersOf(group)) ++waits[user];
    }
    std::priority_queue<std::size_t, Indices, std::greater<>> ready;
    for (std::size_t group = 0; group < ops_.size(); ++group) {
      if (leaderOf(group) == group && waits[group] == 0) ready.push(group);
    }
    while (!ready.empty()) {
      const std::size_t group = order_.emplace_back(ready.top());
      ready.pop();
      places_[group] = order_.size() - 1;
      for (const std::size_t user : users_[group]) {
        if (--waits[user] == 0) ready.push(user);
      }
    }
  }

  /// Joins a region with the first one that it feeds on no longer path.
  bool joinWithUser(std::size_t group) {
    if (!isAccepted_[group]) return false;
    Indices users = usersOf(group);
    std::ranges::sort(users, {}, [&](std::size_t each) { return places_[each]; });
    while (!users.empty() && !isAccepted_[users.back()]) users.pop_back();
    ++search_;
    for (const std::size_t user : users) {
      if (seenIn_[user] == search_) continue;
      if (isAccepted_[user]) {
        moveAfter(group, user);
        join(group, user);
        return true;
      }
      markFrom(user, places_[users.back()]);
    }
    return false;
  }

  void markFrom(std::size_t first, std::size_t lastPlace) {
    seenIn_[first] = search_;
    for (Indices open{first}; !open.empty();) {
      const std::size_t next = open.back();
      open.pop_back();
      for (const std::size_t user : usersOf(next)) {
        if (places_[user] <= lastPlace && std::exchange(seenIn_[user], search_) != search_)
          open.push_back(user);
      }
    }
  }

  /// What depends on `group` has to come after the region that it joins.
  void moveAfter(std::size_t group, std::size_t user) {
    const std::size_t first = places_[group], end = places_[user] + 1;
    order_[first] = kGone;
    const std::span window = std::span(order_).subspan(first, end - first);
    std::ranges::stable_partition(
        window, [&](std::size_t each) { return each == kGone || seenIn_[each] != search_; });
    for (std::size_t place = first; place < end; ++place) {
      if (order_[place] != kGone) places_[order_[place]] = place;
    }
  }

  std::vector<NodeRef> ops_;
  std::vector<bool> isAccepted_;
  Indices leaders_;
  std::vector<Indices> users_;
  Indices order_, places_, seenIn_;
  std::size_t search_ = 0;
};

void appendRegions(const Block& block, const std::function<bool(NodeRef)>& accepts,
                   std::vector<std::vector<NodeRef>>& regions) {
  std::vector<bool> isAccepted;
  for (const NodeRef op : block.operators()) {
    isAccepted.push_back(accepts(op));
    if (isAccepted.back()) continue;
    for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks())
      appendRegions(*inner, accepts, regions);
  }
  RegionFinder(block, std::move(isAccepted)).appendTo(regions);
}

}  // namespace

std::vector<std::vector<NodeRef>> findRegions(const NNModule& module,
                                              const rules::RuleSet& target) {
  return findRegions(module, [&](NodeRef op) { return isAcceptedWhole(op, module, target); });
}

std::vector<std::vector<NodeRef>> findRegions(const NNModule& module,
                                              const std::function<bool(NodeRef)>& accepts) {
  std::vector<std::vector<NodeRef>> regions;
  appendRegions(module.body(), accepts, regions);
  return regions;
}

}  // namespace nom::transforms
