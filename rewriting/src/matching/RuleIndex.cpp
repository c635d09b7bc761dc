#include "RuleIndex.h"

#include <algorithm>

#include "nomnigraph/Internal/Editor.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;
using Branch = std::pair<std::uint64_t, std::uint32_t>;

constexpr int kLevels = 4;

}  // namespace

RuleIndex::RuleIndex(std::span<const RuleDef* const> rules) {
  std::vector<Entry> entries;
  for (std::uint32_t rule = 0; rule < rules.size(); ++rule)
    addRoot(rules[rule]->roots.front(), rule, entries);
  for (const Entry& entry : entries) {
    for (const std::uint32_t path : entry.paths) ++paths_[path].neededBy;
  }
  for (Entry& entry : entries) {
    // Among equals the longest, which comes last, is the rarest in a graph.
    const auto rarest = std::min_element(
        entry.paths.rbegin(), entry.paths.rend(),
        [&](std::uint32_t a, std::uint32_t b) { return paths_[a].neededBy < paths_[b].neededBy; });
    paths_[*rarest].entries.push_back(std::move(entry));
  }
}

void RuleIndex::addRoot(const Term& term, std::uint32_t rule, std::vector<Entry>& entries) {
  if (term.kind == Kind::Bind) return addRoot(term.arguments[0], rule, entries);
  if (term.kind == Kind::AnyOperator || term.kind == Kind::Like)
    return void(anywhere_.emplace_back(
        rule, term.meaning ? term.meaning->families | meaning::kAnyFunction : 0));
  if (term.kind != Kind::Either)
    return addPaths(term, 0, 0, entries.emplace_back(Entry{rule}).paths);
  for (const Term& each : term.arguments) addRoot(each, rule, entries);
}

void RuleIndex::addPaths(const Term& term, std::uint32_t from, int depth,
                         std::vector<std::uint32_t>& paths) {
  if (term.kind == Kind::Bind) return addPaths(term.arguments[0], from, depth, paths);
  if ((term.kind != Kind::Operator && term.kind != Kind::Chain) || depth == kLevels) return;
  std::vector<Branch>& longer = paths_[from].longer;
  auto at = std::ranges::lower_bound(longer, term.def->key, {}, &Branch::first);
  if (at == longer.end() || at->first != term.def->key)
    at = longer.emplace(at, term.def->key, paths_.size());
  const std::uint32_t path = at->second;
  if (path == paths_.size()) paths_.emplace_back();
  paths.push_back(path);
  // The terms of a chain may lie at any depth.
  if (term.kind == Kind::Chain) return;
  for (const Term& each : term.arguments) addPaths(each, path, depth + 1, paths);
}

void RuleIndex::walk(const repr::NNGraph& graph, NodeId op, std::uint32_t from) {
  const std::uint64_t key = repr::detail::operatorAt(graph, op)->getDef().key;
  const std::vector<Branch>& longer = paths_[from].longer;
  const auto at = std::ranges::lower_bound(longer, key, {}, &Branch::first);
  if (at == longer.end() || at->first != key) return;
  Path& path = paths_[at->second];
  if (std::exchange(path.seenIn, query_) != query_ && !path.entries.empty())
    reached_.push_back(at->second);
  if (path.longer.empty()) return;
  const Topology& topology = graph.topology();
  for (const EdgeId edge : topology.inEdges(op)) {
    const NodeId producer = repr::detail::producerAt(topology, topology.tail(edge));
    if (producer != kNoId) walk(graph, producer, at->second);
  }
}

std::uint32_t RuleIndex::firstCandidate(const repr::NNGraph& graph, NodeId op, std::uint32_t from,
                                        meaning::Families families) {
  ++query_;
  reached_.clear();
  walk(graph, op, 0);
  const auto open = std::ranges::find_if(anywhere_, [&](const auto& each) {
    return each.first >= from && (each.second & ~families) == 0;
  });
  std::uint32_t first = open == anywhere_.end() ? kNone : open->first;
  const auto isThere = [&](std::uint32_t path) { return paths_[path].seenIn == query_; };
  for (const std::uint32_t path : reached_) {
    for (const Entry& entry : paths_[path].entries) {
      if (entry.rule >= first) break;
      if (entry.rule >= from && std::ranges::all_of(entry.paths, isThere)) first = entry.rule;
    }
  }
  return first;
}

}  // namespace nom::rules::detail
