// Which rules could match at an operator, found without trying them.
//
// A trie holds the paths of operators that patterns need, from the root towards its operands,
// whatever their positions. A rule is a candidate where all of its paths are in the graph.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "meaning/Meaning.h"
#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

class RuleIndex {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  explicit RuleIndex(std::span<const RuleDef* const> rules);

  /// The first candidate at an operator whose number is at least `from`, or kNone.
  /// `families` are those that a region which ends there can have, and 0 if none can end there.
  std::uint32_t firstCandidate(const repr::NNGraph& graph, NodeId op, std::uint32_t from,
                               meaning::Families families);

 private:
  struct Entry {
    std::uint32_t rule;
    std::vector<std::uint32_t> paths;
  };
  struct Path {
    /// Sorted by the operator's key.
    std::vector<std::pair<std::uint64_t, std::uint32_t>> longer;
    /// The rules that are filed here: of their paths, this is the one that fewest others need.
    std::vector<Entry> entries;
    std::size_t neededBy = 0;
    std::uint64_t seenIn = 0;
  };

  void addRoot(const Term& term, std::uint32_t rule, std::vector<Entry>& entries);
  void addPaths(const Term& term, std::uint32_t from, int depth, std::vector<std::uint32_t>& paths);
  void walk(const repr::NNGraph& graph, NodeId op, std::uint32_t from);

  std::vector<Path> paths_{1};
  /// The rules whose root is no particular operator, in order, with the families that each needs.
  std::vector<std::pair<std::uint32_t, meaning::Families>> anywhere_;
  std::vector<std::uint32_t> reached_;
  std::uint64_t query_ = 0;
};

}  // namespace nom::rules::detail
