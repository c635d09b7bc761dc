// Graph<T> and its algorithms beside Boost.Graph's on its own adjacency_list, at 100,000 nodes.
//
// Each figure is the least thread CPU time of several runs, and includes freeing the result. Boost
// is given the same edges, in its fastest bidirectional layout.
#include <fmt/core.h>
#include <sys/resource.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/dominator_tree.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/graph/topological_sort.hpp>
#include <ctime>
#include <numeric>
#include <random>

#include "nomnigraph/Graph/Algorithms.h"

namespace {

constexpr std::size_t kNodes = 100'000;
constexpr int kRuns = 9;

using Edges = std::vector<std::pair<std::size_t, std::size_t>>;
using Ours = nom::Graph<int>;
using Theirs = boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, int>;

/// Like a network: a chain, in which each node also reads one of the `reach` before it.
Edges network(std::size_t reach) {
  std::mt19937 random(1);
  Edges edges;
  for (std::size_t node = 1; node < kNodes; ++node) {
    edges.emplace_back(node - 1, node);
    edges.emplace_back(node - 1 - random() % std::min(node, reach), node);
  }
  return edges;
}

/// The same graph with its inner nodes made in a random order.
Edges shuffled(Edges edges) {
  std::vector<std::size_t> numbers(kNodes);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::shuffle(numbers.begin() + 1, numbers.end() - 1, std::mt19937(2));
  for (auto& [tail, head] : edges) std::tie(tail, head) = std::pair(numbers[tail], numbers[head]);
  return edges;
}

Edges fan() {
  Edges edges;
  for (std::size_t node = 1; node + 1 < kNodes; ++node) {
    edges.emplace_back(0, node);
    edges.emplace_back(node, kNodes - 1);
  }
  return edges;
}

Ours buildOurs(const Edges& edges) {
  Ours graph;
  for (std::size_t node = 0; node < kNodes; ++node) graph.createNode(0);
  for (const auto& [tail, head] : edges) graph.createEdge(graph.node(tail), graph.node(head));
  return graph;
}

Theirs buildTheirs(const Edges& edges) { return {edges.begin(), edges.end(), kNodes}; }

double now() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return double(time.tv_sec) * 1e3 + double(time.tv_nsec) / 1e6;
}

/// Both return a count, which keeps the work alive and shows that they did the same.
void compare(const char* name, nom::FunctionRef<std::size_t()> ours,
             nom::FunctionRef<std::size_t()> theirs) {
  double ourBest = 1e9, theirBest = 1e9;
  for (int run = 0; run < kRuns; ++run) {
    const double start = now();
    const std::size_t ourCount = ours();
    const double middle = now();
    if (theirs() != ourCount) throw nom::Error(fmt::format("{}: the results differ", name));
    ourBest = std::min(ourBest, middle - start);
    theirBest = std::min(theirBest, now() - middle);
  }
  fmt::print("  {:<28}{:8.2f}{:8.2f}{:8.2f}\n", name, ourBest, theirBest, ourBest / theirBest);
}

std::size_t dominatedCount(const auto& graph, std::size_t root) {
  std::vector<std::size_t> parents(kNodes, Theirs::null_vertex());
  boost::lengauer_tarjan_dominator_tree(
      graph, root,
      boost::make_iterator_property_map(parents.begin(), get(boost::vertex_index, graph)));
  return 1 + kNodes - std::ranges::count(parents, Theirs::null_vertex());
}

void measure(const char* shape, const Edges& edges) {
  using namespace nom::algorithm;
  const Ours ours = buildOurs(edges);
  const Theirs theirs = buildTheirs(edges);
  fmt::print("{:<30}{:>8}{:>8}{:>8}\n", shape, "ms", "Boost", "ratio");
  compare(
      "build and destroy", [&] { return buildOurs(edges).getEdgesCount(); },
      [&] { return num_edges(buildTheirs(edges)); });
  compare(
      "copy and destroy", [&] { return ours.copy().getEdgesCount(); },
      [&] { return num_edges(Theirs(theirs)); });
  compare(
      "topoSort", [&] { return topoSort(&ours).nodes.size(); },
      [&] {
        std::vector<std::size_t> order;
        order.reserve(kNodes);
        boost::topological_sort(theirs, std::back_inserter(order));
        return order.size();
      });
  compare(
      "tarjans", [&] { return tarjans(&ours).size(); },
      [&] {
        std::vector<std::size_t> numbers(kNodes);
        std::vector<std::vector<std::size_t>> lists;
        const auto map =
            boost::make_iterator_property_map(numbers.begin(), get(boost::vertex_index, theirs));
        boost::build_component_lists(theirs, boost::strong_components(theirs, map), map, lists);
        return lists.size();
      });
  compare(
      "reachable", [&] { return reachable(&ours, ours.node(0)).size(); },
      [&] {
        std::vector<std::size_t> found;
        boost::breadth_first_search(theirs, 0,
                                    boost::visitor(boost::make_bfs_visitor(boost::write_property(
                                        boost::identity_property_map(), std::back_inserter(found),
                                        boost::on_discover_vertex()))));
        return found.size();
      });
  compare(
      "immediateDominatorMap", [&] { return immediateDominatorMap(&ours).size(); },
      [&] { return dominatedCount(theirs, 0); });
  compare(
      "dominatorTree", [&] { return dominatorTree(&ours).getNodesCount(); },
      [&] { return dominatedCount(theirs, 0); });
  compare(
      "immediatePostDominatorMap", [&] { return immediatePostDominatorMap(&ours).size(); },
      [&] { return dominatedCount(boost::make_reverse_graph(theirs), kNodes - 1); });
}

}  // namespace

int main() {
  // Boost's dominators recurse.
  rlimit stack{};
  ::getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min<rlim_t>(stack.rlim_max, 64 << 20);
  ::setrlimit(RLIMIT_STACK, &stack);

  measure("short skips", network(8));
  measure("long skips, shuffled", shuffled(network(kNodes)));
  measure("fan", fan());
}
