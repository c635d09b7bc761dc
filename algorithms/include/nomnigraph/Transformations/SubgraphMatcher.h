// Matches a graph of predicates against any Graph<T>, from a root outwards.
//
// A pattern node's children take the edges of its graph node in order, and must take them all. A
// pattern node with count 1 binds one graph node however often it is reached; two pattern nodes
// may bind the same one. Stars take as many edges as still let the rest match. Pattern and graph
// may have cycles, and nothing recurses. A predicate must give the same answer each time it is
// asked about a node, and must not edit either graph.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Graph.h"
#include "nomnigraph/Transformations/detail/Patterns.h"

namespace nom::matcher {

template <typename G>
class MatchGraph;

template <typename G>
class MatchPredicate {
 public:
  using Predicate = std::function<bool(typename G::NodeRef)>;
  static constexpr int kStarCount = detail::kStar;

  /// Accepts any node.
  MatchPredicate() = default;
  template <std::predicate<typename G::NodeRef> F>
  MatchPredicate(F criteria) : criteria_(std::move(criteria)) {}

  /// Takes exactly this many consecutive edges of its parent.
  MatchPredicate& count(int edges) {
    if (edges < kStarCount)
      throw Error("MatchPredicate: " + std::to_string(edges) + " is no count");
    demand_.count = edges;
    return *this;
  }
  /// Takes any number, also none.
  MatchPredicate& starCount() { return count(kStarCount); }
  /// Ignores what lies beyond the node. Otherwise a leaf of the pattern matches only a leaf.
  MatchPredicate& nonTerminal() {
    demand_.isNonTerminal = true;
    return *this;
  }
  /// Keeps the node, and all that is reached only through it, out of the matched subgraph.
  MatchPredicate& excludeFromSubgraph() {
    demand_.isIncluded = false;
    return *this;
  }
  /// Its name in debug messages.
  MatchPredicate& setDebugString(std::string name) {
    name_ = std::move(name);
    return *this;
  }

  const Predicate& getCriteria() const { return criteria_; }
  int getCount() const { return demand_.count; }
  bool isNonTerminal() const { return demand_.isNonTerminal; }
  bool shouldIncludeInSubgraph() const { return demand_.isIncluded; }
  const std::string& getDebugString() const { return name_; }

 private:
  friend MatchGraph<G>;

  Predicate criteria_ = [](typename G::NodeRef /*node*/) { return true; };
  detail::Demand demand_;
  std::string name_;
};

template <typename G>
class SubgraphMatchResult {
 public:
  using PatternRef = typename Graph<MatchPredicate<G>>::NodeRef;
  using MatchNodeMap = std::unordered_map<PatternRef, typename G::NodeRef>;

  bool isMatch() const { return found_ != nullptr; }
  /// Why it is no match, if that was asked for. Nodes are named by their ids.
  const std::string& getDebugMessage() const { return message_; }

  /// These three throw unless it is a match.
  std::shared_ptr<const typename G::SubgraphType> getMatchedSubgraph() const {
    return {found_, &found().subgraph};
  }
  /// The first graph node of each pattern node that has any.
  std::shared_ptr<const MatchNodeMap> getMatchNodeMap() const { return {found_, &found().first}; }
  /// One for each edge that the pattern node took, in order.
  std::vector<typename G::NodeRef> getMatchedNodes(PatternRef patternNode) const {
    std::vector<typename G::NodeRef> nodes;
    for (const auto& [pattern, node] : found().all) {
      if (pattern == patternNode) nodes.push_back(node);
    }
    return nodes;
  }

 private:
  friend MatchGraph<G>;
  struct Found {
    typename G::SubgraphType subgraph;
    MatchNodeMap first;
    std::vector<std::pair<PatternRef, typename G::NodeRef>> all;
  };
  const Found& found() const {
    if (!found_) throw Error("SubgraphMatchResult: there was no match; ask isMatch first");
    return *found_;
  }

  std::shared_ptr<Found> found_;
  std::string message_;
};

template <typename G>
class MatchGraph : public Graph<MatchPredicate<G>> {
 public:
  using NodeRef = typename Graph<MatchPredicate<G>>::NodeRef;
  using SubgraphMatchResultType = SubgraphMatchResult<G>;
  using ReplaceGraphOperation =
      std::function<bool(G&, typename G::NodeRef, const SubgraphMatchResultType&)>;

  bool isNodeMatch(typename G::NodeRef node, const MatchPredicate<G>& predicate) const {
    return predicate.getCriteria()(node);
  }

  /// With `invertGraphTraversal` it follows in-edges, in both graphs: from a result to its
  /// operands.
  SubgraphMatchResultType isSubgraphMatch(typename G::NodeRef root, NodeRef patternRoot,
                                          bool invertGraphTraversal = true,
                                          bool debug = false) const {
    const auto direction =
        invertGraphTraversal ? detail::Direction::Backward : detail::Direction::Forward;
    const auto demandOf = [&](NodeId pattern) { return this->nodeData(pattern).demand_; };
    const auto accepts = [&](NodeId pattern, NodeId node) {
      return isNodeMatch(root.sibling(node), this->nodeData(pattern));
    };
    const detail::Outcome outcome =
        detail::matchSubgraph({{this->topology(), direction},
                               algorithm::detail::idIn(*this, patternRoot, "isSubgraphMatch"),
                               demandOf,
                               accepts},
                              {root.topology(), direction}, root.id());

    SubgraphMatchResultType result;
    if (!outcome.isMatch) {
      if (debug)
        result.message_ = describe(outcome.miss, this->nodeData(outcome.miss.at.pattern).name_);
      return result;
    }
    result.found_ = std::make_shared<typename SubgraphMatchResultType::Found>();
    for (const NodeId id : outcome.nodes) result.found_->subgraph.addNode(root.sibling(id));
    for (const EdgeId id : outcome.edges) result.found_->subgraph.addEdge(root.siblingEdge(id));
    for (const auto [pattern, bound] : outcome.bindings) {
      result.found_->first.try_emplace(this->node(pattern), root.sibling(bound));
      result.found_->all.emplace_back(this->node(pattern), root.sibling(bound));
    }
    return result;
  }

  /// Tries, in creation order, each node that the graph has now and still has when its turn comes.
  /// `replace` makes all edits itself, and returns false to end the sweep.
  void replaceSubgraph(G& graph, NodeRef patternRoot, const ReplaceGraphOperation& replace,
                       bool invertGraphTraversal = true) const {
    for (const auto root : graph.getMutableNodes()) {
      if (!graph.hasNode(root)) continue;
      const auto result = isSubgraphMatch(root, patternRoot, invertGraphTraversal);
      if (result.isMatch() && !replace(graph, root, result)) return;
    }
  }
};

}  // namespace nom::matcher
