// Sizes at which recursion overflows the stack, and quadratic work does not end.
#include <pthread.h>

#include <exception>

#include "nomnigraph/Graph/Algorithms.h"
#include "nomnigraph/Transformations/Match.h"
#include "nomnigraph/Transformations/SubgraphMatcher.h"
#include "support/Check.h"

namespace nom::test {
namespace {

using namespace algorithm;
using Numbers = Graph<int>;

/// Runs `work` on a stack of 8 MB, whatever the limit of this process is.
void onSmallStack(void (*work)()) {
  struct Job {
    void (*work)();
    std::exception_ptr error;
  } job{work};
  const auto start = [](void* erased) -> void* {
    Job& own = *static_cast<Job*>(erased);
    try {
      own.work();
    } catch (...) {
      own.error = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 8 << 20);
  pthread_t thread{};
  REQUIRE(::pthread_create(&thread, &attributes, start, &job) == 0);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
  if (job.error) std::rethrow_exception(job.error);
}

/// Of an acyclic graph in which the first node reaches the last both directly and by all others.
void checkEveryAlgorithm(Numbers graph, std::size_t longestPath) {
  const std::size_t count = graph.getNodesCount();
  const auto first = graph.node(0), last = graph.node(count - 1);
  CHECK(topoSort(&graph).nodes.back() == last);
  CHECK(reachable(&graph, first).size() == count);
  CHECK(reaching(&graph, last).size() == count);
  CHECK(immediateDominatorMap(&graph).at(last) == first);
  CHECK(postDominatorTree(&graph).node(0)->getInEdges().at(0)->tail()->data() == last);
  CHECK(dominanceFrontierMap(&graph).size() == count - 2);
  auto groups = binaryMatch(&graph, [](auto) { return true; });
  induceEdges(&groups.at(0));
  CHECK(groups[0].getEdges().size() == graph.getEdgesCount());
  groups.clear();

  matcher::MatchGraph<Numbers> pattern;
  const auto any = pattern.createNode(matcher::MatchPredicate<Numbers>().starCount());
  pattern.createEdge(any, any);
  CHECK(pattern.isSubgraphMatch(first, any, false).getMatchedSubgraph()->getNodesCount() == count);

  Numbers path;
  path.createNode(0);
  for (NodeId id = 1; id < longestPath; ++id) {
    path.createEdge(path.node(id - 1),
                    path.createNode(id + 1 < longestPath ? int(id) : last->data()));
  }
  CHECK(Match<Numbers>(path).match(graph).at(0).getNodesCount() == longestPath);

  Numbers cyclic = graph.copy();
  cyclic.createEdge(cyclic.node(count - 1), cyclic.node(0));
  CHECK(tarjans(&cyclic).at(0).getNodesCount() == count);
  CHECK(topoSort(&cyclic).cycle.size() == longestPath);
  cyclic.deleteNode(cyclic.node(0));
  CHECK(cyclic.getNodesCount() == count - 1);
}

TEST_CASE("every algorithm handles a chain of a million nodes with a long skip edge") {
  onSmallStack([] {
#ifdef __SANITIZE_ADDRESS__
    constexpr int kCount = 100'000;  // It runs ten times slower, and needs far more stack.
#else
    constexpr int kCount = 1'000'000;
#endif
    Numbers graph;
    graph.createNode(0);
    for (int id = 1; id < kCount; ++id) graph.createEdge(graph.node(id - 1), graph.createNode(id));
    graph.createEdge(graph.node(0), graph.node(kCount - 1));
    checkEveryAlgorithm(std::move(graph), kCount);
  });
}

TEST_CASE("every algorithm handles a node with 100,000 users") {
  onSmallStack([] {
    constexpr int kUsers = 100'000;
    Numbers graph;
    graph.createNode(0);
    for (int id = 1; id <= kUsers; ++id) graph.createEdge(graph.node(0), graph.createNode(id));
    const auto last = graph.createNode(-1);
    for (int id = 1; id <= kUsers; ++id) graph.createEdge(graph.node(id), last);
    graph.createEdge(graph.node(0), last);
    checkEveryAlgorithm(std::move(graph), 3);
  });
}

}  // namespace
}  // namespace nom::test
