#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Transformations/detail/Patterns.h"
#include "nomnigraph/Transformations/detail/Search.h"

namespace nom::matcher::detail {
namespace {

/// Match what is left of the edges of a step's graph node to what is left of its pattern node's.
struct Goal {
  std::uint32_t step;
  EdgeId patternEdge, graphEdge;
  int taken = 0;
};

class Problem {
 public:
  Problem(const Pattern& pattern, Directed graph)
      : pattern_(pattern),
        graph_(graph),
        onlyStep_(pattern.shape.topology().nodeIdBound(), kNoId) {}

  Outcome solve(NodeId root) {
    Search<Goal> search;
    if (!enter({.binding = {pattern_.root, root}}, search) || !search.solve(*this)) {
      return {.miss = miss_};
    }
    return outcome();
  }

  std::size_t mark() const { return steps_.size(); }
  void undo(std::size_t mark) {
    for (; steps_.size() > mark; steps_.pop_back()) {
      const Step& step = steps_.back();
      if (step.first != steps_.size() - 1) continue;
      onlyStep_[step.binding.pattern] = kNoId;
      repeatedSteps_.erase(keyOf(step.binding));
    }
  }
  static bool accept() { return true; }

  Attempt attempt(const Goal& goal, std::uint32_t choice, Search<Goal>& search) {
    const Step owner = steps_[goal.step];
    const bool hasEdge = goal.graphEdge != kNoId;
    if (goal.patternEdge == kNoId) {
      if (hasEdge) return {missed(Miss::Cause::TooManyEdges, owner.binding)};
      if (owner.wasMatched) *owner.wasMatched = true;
      return {true};
    }
    const NodeId child = pattern_.shape.end(goal.patternEdge);
    const int count = pattern_.demandOf(child).count;
    const bool isStar = count == kStar;
    if (isStar && choice == 0) {
      hasForked_ = true;
      // The search goes on only while it fails, so to be here again is to fail again.
      if (!visited_.insert({owner.serial, goal.patternEdge, goal.graphEdge, context()}).second) {
        return {};
      }
    }
    if (isStar ? choice > 0 || !hasEdge : goal.taken == count) {
      search.push({goal.step, pattern_.shape.next(goal.patternEdge), goal.graphEdge});
      return {true};
    }
    if (!hasEdge) return {missed(Miss::Cause::TooFewEdges, owner.binding)};
    search.push({goal.step, goal.patternEdge, graph_.next(goal.graphEdge), goal.taken + 1});
    return {enter({{child, graph_.end(goal.graphEdge)}, goal.step, goal.graphEdge}, search),
            isStar};
  }

 private:
  /// One arrival at a graph node.
  struct Step {
    Binding binding;
    std::uint32_t parent = kNoId;
    EdgeId edge = kNoId;
    /// The first step with this binding, which alone looks beyond the node.
    std::uint32_t first = kNoId;
    /// Stands for the bindings so far that later steps must agree with.
    std::uint32_t context = 0;
    /// Unlike its index, not given out again.
    std::uint64_t serial = 0;
    bool* wasMatched = nullptr;
  };
  using Triple = std::array<std::uint32_t, 3>;

  static std::uint64_t keyOf(Binding binding) {
    return std::uint64_t{binding.pattern} << 32 | binding.node;
  }
  std::uint32_t context() const { return steps_.empty() ? 0 : steps_.back().context; }

  bool enter(Step step, Search<Goal>& search) {
    const auto [pattern, node] = step.binding;
    const Demand demand = pattern_.demandOf(pattern);
    step.context = context();
    step.first = earlierStep(step.binding, demand);
    if (step.first != kNoId) {
      if (steps_[step.first].binding.node != node) {
        return missed(Miss::Cause::BoundElsewhere, step.binding);
      }
      steps_.push_back(step);
      return true;
    }
    if (!pattern_.accepts(pattern, node)) return missed(Miss::Cause::Predicate, step.binding);

    // Without a star nothing is tried twice, and nothing need be remembered.
    if (hasForked_ && !remember(step, demand)) return false;
    step.first = static_cast<std::uint32_t>(steps_.size());
    step.serial = serials_++;
    (demand.count == 1 ? onlyStep_[pattern] : repeatedSteps_[keyOf(step.binding)]) = step.first;
    steps_.push_back(step);
    if (!demand.isNonTerminal) {
      search.push({step.first, pattern_.shape.first(pattern), graph_.first(node)});
    }
    return true;
  }

  std::uint32_t earlierStep(Binding binding, Demand demand) const {
    if (demand.count == 1) return onlyStep_[binding.pattern];
    const auto found = repeatedSteps_.find(keyOf(binding));
    return found == repeatedSteps_.end() ? kNoId : found->second;
  }

  /// False if all that lies beyond this binding was tried in vain before.
  bool remember(Step& step, Demand demand) {
    const Triple key{step.binding.pattern, step.binding.node, step.context};
    if (!demand.isNonTerminal) {
      const auto [entry, isNew] = tried_.emplace(key, false);
      if (!isNew && !entry->second) return false;
      step.wasMatched = &entry->second;
    }
    if (demand.count == 1 && mayBeReachedAgain(step.binding.pattern)) {
      step.context = contexts_.emplace(key, contexts_.size() + 1).first->second;
    }
    return true;
  }

  bool mayBeReachedAgain(NodeId pattern) const {
    const Directed back = pattern_.shape.reversed();
    const EdgeId edge = back.first(pattern);
    return back.next(edge) != kNoId || pattern_.demandOf(back.end(edge)).count != 1;
  }

  bool missed(Miss::Cause cause, Binding at) {
    if (steps_.size() >= furthest_) {
      furthest_ = steps_.size();
      miss_ = {cause, at};
    }
    return false;
  }

  /// A node is in the subgraph if any way to it passes nothing that is excluded.
  Outcome outcome() const {
    Outcome result{.isMatch = true};
    for (const Step& step : steps_) result.bindings.push_back(step.binding);
    std::vector<std::uint32_t> firstChild(steps_.size(), kNoId), nextSibling(steps_.size());
    for (auto index = static_cast<std::uint32_t>(steps_.size()); --index > 0;) {
      nextSibling[index] = std::exchange(firstChild[steps_[index].parent], index);
    }
    std::vector<std::uint32_t> reached{0};
    for (std::size_t done = 0; done < reached.size(); ++done) {
      const Step& step = steps_[reached[done]];
      if (!pattern_.demandOf(step.binding.pattern).isIncluded) continue;
      result.nodes.push_back(step.binding.node);
      if (step.edge != kNoId) result.edges.push_back(step.edge);
      for (std::uint32_t child = std::exchange(firstChild[step.first], kNoId); child != kNoId;
           child = nextSibling[child]) {
        reached.push_back(child);
      }
    }
    return result;
  }

  const Pattern& pattern_;
  Directed graph_;
  std::vector<Step> steps_;
  /// The first step of each binding: by pattern node if its count is 1, else by the binding.
  std::vector<std::uint32_t> onlyStep_;
  std::unordered_map<std::uint64_t, std::uint32_t> repeatedSteps_;

  // What keeps stars from taking exponential time.
  bool hasForked_ = false;
  std::uint64_t serials_ = 0;
  std::set<std::array<std::uint64_t, 4>> visited_;
  std::map<Triple, bool> tried_;
  std::map<Triple, std::uint32_t> contexts_;

  Miss miss_;
  std::size_t furthest_ = 0;
};

}  // namespace

Outcome matchSubgraph(const Pattern& pattern, Directed graph, NodeId root) {
  return Problem(pattern, graph).solve(root);
}

std::string describe(const Miss& miss, const std::string& patternName) {
  constexpr std::array kCauses{"its predicate says no", "it is bound to another node already",
                               "the node has too few edges",
                               "the node has an edge that the pattern does not take"};
  return fmt::format(
      "pattern node {} does not match node {}: {}",
      patternName.empty() ? std::to_string(miss.at.pattern) : "'" + patternName + "'", miss.at.node,
      kCauses[static_cast<std::size_t>(miss.cause)]);
}

}  // namespace nom::matcher::detail
