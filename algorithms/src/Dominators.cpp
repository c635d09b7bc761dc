// Lengauer and Tarjan's dominators with path compression, and frontiers from them.
#include <algorithm>
#include <numeric>

#include "nomnigraph/Graph/detail/ByIds.h"

namespace nom::algorithm::detail {
namespace {

/// The nodes that the root reaches, numbered depth first.
struct SpanningTree {
  SpanningTree(Directed graph, NodeId root) : numberOf(graph.topology().nodeIdBound(), kNoId) {
    std::vector<EdgeId> nextEdges;
    std::uint32_t at = kNoId;
    const auto enter = [&](NodeId node) {
      parents.push_back(at);
      at = numberOf[node] = static_cast<std::uint32_t>(nodes.size());
      nodes.push_back(node);
      nextEdges.push_back(graph.first(node));
    };
    for (enter(root); at != kNoId;) {
      const EdgeId edge = nextEdges[at];
      if (edge == kNoId) {
        at = parents[at];
        continue;
      }
      nextEdges[at] = graph.next(edge);
      if (numberOf[graph.end(edge)] == kNoId) enter(graph.end(edge));
    }
  }

  std::vector<std::uint32_t> numberOf, parents;
  std::vector<NodeId> nodes;
};

/// The part of the spanning tree that has been worked off: all numbers from some one upwards.
class Forest {
 public:
  explicit Forest(const SpanningTree& tree) {
    entries_.reserve(tree.nodes.size());
    for (std::uint32_t number = 0; const std::uint32_t parent : tree.parents) {
      entries_.push_back({parent, number, number});
      ++number;
    }
  }

  std::uint32_t& semi(std::uint32_t number) { return entries_[number].semi; }

  /// The one with the least semidominator on the way up from `number` while it is above `floor`.
  std::uint32_t least(std::uint32_t number, std::uint32_t floor) {
    if (number <= floor) return number;
    for (std::uint32_t at = number; entries_[at].ancestor > floor; at = entries_[at].ancestor) {
      way_.push_back(at);
    }
    for (; !way_.empty(); way_.pop_back()) {
      Entry& entry = entries_[way_.back()];
      const Entry& above = entries_[entry.ancestor];
      if (semi(above.least) < semi(entry.least)) entry.least = above.least;
      entry.ancestor = above.ancestor;
    }
    return entries_[number].least;
  }

 private:
  struct Entry {
    std::uint32_t ancestor, least, semi;
  };
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> way_;
};

}  // namespace

NodeId defaultRoot(const Topology& topology, Direction direction) {
  NodeId end = kNoId, last = kNoId;
  for (const NodeId node : topology.nodes()) {
    if (direction == Direction::Forward && topology.inEdges(node).empty()) return node;
    if (topology.outEdges(node).empty()) end = node;
    last = node;
  }
  if (direction == Direction::Forward) return topology.nodes().front();
  return end == kNoId ? last : end;
}

std::vector<NodeId> immediateDominators(Directed graph, NodeId root) {
  std::vector<NodeId> byId(graph.topology().nodeIdBound(), kNoId);
  if (root == kNoId) return byId;
  const SpanningTree tree(graph, root);
  const Directed back = graph.reversed();
  const auto count = static_cast<std::uint32_t>(tree.nodes.size());
  Forest forest(tree);
  // For each number, a linked list of those whose semidominator it is.
  std::vector<std::uint32_t> firstOf(count, kNoId), nextOf(count), dominators(count, 0);

  for (std::uint32_t number = count; number-- > 0;) {
    for (std::uint32_t each = firstOf[number]; each != kNoId; each = nextOf[each]) {
      const std::uint32_t least = forest.least(each, number);
      dominators[each] = forest.semi(least) < number ? least : number;
    }
    if (number == 0) break;
    std::uint32_t semi = tree.parents[number];
    for (EdgeId edge = back.first(tree.nodes[number]); edge != kNoId; edge = back.next(edge)) {
      const std::uint32_t from = tree.numberOf[back.end(edge)];
      if (from != kNoId) semi = std::min(semi, forest.semi(forest.least(from, number)));
    }
    forest.semi(number) = semi;
    nextOf[number] = std::exchange(firstOf[semi], number);
  }
  for (std::uint32_t number = 0; number < count; ++number) {
    if (dominators[number] != forest.semi(number))
      dominators[number] = dominators[dominators[number]];
    byId[tree.nodes[number]] = tree.nodes[dominators[number]];
  }
  return byId;
}

Lists dominanceFrontiers(Directed graph, NodeId root) {
  const std::vector<NodeId> dominators = immediateDominators(graph, root);
  const auto above = [&](NodeId node) { return node == root ? kNoId : dominators[node]; };
  const Directed back = graph.reversed();

  struct Entry {
    NodeId owner, member;
  };
  std::vector<Entry> entries;
  std::vector<NodeId> latest(dominators.size(), kNoId);
  for (const NodeId member : graph.topology().nodes()) {
    for (EdgeId edge = back.first(member); edge != kNoId; edge = back.next(edge)) {
      NodeId owner = back.end(edge);
      if (dominators[owner] == kNoId) continue;
      // An owner that has this member already has passed it on to those above.
      for (; owner != above(member) && latest[owner] != member; owner = above(owner)) {
        latest[owner] = member;
        entries.push_back({owner, member});
      }
    }
  }

  Lists frontiers{std::vector<NodeId>(entries.size()),
                  std::vector<std::uint32_t>(dominators.size() + 1)};
  for (const Entry& entry : entries) ++frontiers.starts[entry.owner];
  std::partial_sum(frontiers.starts.begin(), frontiers.starts.end(), frontiers.starts.begin());
  for (; !entries.empty(); entries.pop_back()) {
    frontiers.ids[--frontiers.starts[entries.back().owner]] = entries.back().member;
  }
  return frontiers;
}

}  // namespace nom::algorithm::detail
