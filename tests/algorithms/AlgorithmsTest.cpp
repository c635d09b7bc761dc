#include <bitset>

#include "Graphs.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using namespace algorithm;
using Numbers = Graph<int>;
using Set = std::bitset<32>;

Set setOf(const auto& nodes) {
  Set set;
  for (const auto node : nodes) set.set(node->data());
  return set;
}

/// What paths from `root` reach without `ignored`, by sweeping the edges until nothing changes.
Set closure(const Numbers& graph, int root, int ignored, bool isForward = true) {
  std::vector<std::pair<int, int>> edges;
  for (const auto edge : graph.getMutableEdges()) {
    auto& [from, to] = edges.emplace_back(edge->tail()->data(), edge->head()->data());
    if (!isForward) std::swap(from, to);
  }
  Set set, before;
  set[root] = root != ignored;
  while (std::exchange(before, set) != set) {
    for (const auto& [from, to] : edges) {
      if (set[from] && to != ignored) set.set(to);
    }
  }
  return set;
}

Names spelledGroups(const std::vector<Words::SubgraphType>& groups) {
  Names names;
  for (const auto& group : groups) names.push_back(spelled(group.getNodes()));
  return names;
}

TEST_CASE("the classic graph has 9 components, and 8 with a cycle") {
  const Words plain = classicGraph(), cyclic = classicGraph("6 3"), empty;
  CHECK(tarjans(&plain).size() == 9);
  const auto components = tarjans(&cyclic);
  CHECK(spelledGroups(components) == Names{"exit", "7", "3 6", "4", "2", "1", "entry", "5"});
  CHECK(components[2].getEdges().size() == 2);
  CHECK(tarjans(&empty).empty());
}

TEST_CASE("topoSort keeps a good order, and names a cycle") {
  const Words plain = classicGraph(), cyclic = classicGraph("6 2");
  CHECK(topoSort(&plain).status == TopoSort<Words>::Result::OK);
  CHECK(spelled(topoSort(&plain).nodes) == "entry 1 2 3 4 5 6 7 exit");
  const auto result = topoSort(&cyclic);
  CHECK(result.status == TopoSort<Words>::Result::CYCLE);
  CHECK(result.nodes.empty());
  CHECK(spelled(result.cycle) == "2 3 6");
}

TEST_CASE("binaryMatch finds the classic groups") {
  const auto groups = [](const Words& graph, const Names& passing) {
    return spelledGroups(binaryMatch(&graph, [&](Words::NodeRef node) {
      return std::ranges::count(passing, node->data()) > 0;
    }));
  };
  const Words graph = classicGraph();
  CHECK(groups(graph, {}).empty());
  CHECK(binaryMatch(&graph, [](auto) { return true; }).at(0).getNodesCount() == 9);
  CHECK(groups(graph, {"2", "3", "4", "6"}) == Names{"2 3 4 6"});
  CHECK(groups(graph, {"2", "4", "6"}) == Names{"2 4", "6"});
  CHECK(groups(Words(), {}).empty());
  CHECK_FAILS(groups(classicGraph("6 3"), {}), "cycle through the node with id 3");
}

TEST_CASE("the two classic dominator tables") {
  const Words graph =
      wordsOf("r a b c d e f g h i j k l",
              "r a  r b  r c  c f  c g  g j  g i  f i  i k  k i  k r  a d  b d  b a "
              "b e  d l  l h  h k  h e  e h");
  const auto dominators = immediateDominatorMap(&graph, named(graph, "r"));
  std::string table;
  for (const auto node : graph.getMutableNodes()) table += dominators.at(node)->data();
  CHECK(table == "rrrrrrccrrgrd");
  CHECK(spelled(dominanceFrontierMap(&graph).at(named(graph, "k"))) == "r i");

  const Words looped = classicGraph("1 5  5 1");
  const auto frontiers = dominanceFrontierMap(&looped);
  Names rows;
  for (const auto node : looped.getMutableNodes()) {
    if (frontiers.contains(node)) rows.push_back(node->data() + ": " + spelled(frontiers.at(node)));
  }
  CHECK(rows == Names{"1: 1", "2: 7", "3: 6", "4: 6", "5: 1 7", "6: 7"});
}

TEST_CASE("dominators start at the first source, and leave out what it does not reach") {
  const Words graph = classicGraph(), other = classicGraph(), empty;
  CHECK(dominatorTree(&graph).getNodesCount() == 8);
  CHECK_FALSE(immediateDominatorMap(&graph).contains(named(graph, "5")));
  CHECK(immediatePostDominatorMap(&graph).at(named(graph, "2"))->data() == "6");
  CHECK(dominatorTree(&empty).getNodesCount() == 0);
  CHECK(postDominanceFrontierMap(&empty).empty());
  CHECK_FAILS(dominatorTree(&graph, named(other, "1")), "in another graph");
  CHECK_FAILS(reachable(&graph, nullptr), "reachable: the node that was named is null");
}

TEST_CASE("reachability, components and order agree with brute force") {
  checkProperty(200, [] {
    const Numbers graph = randomGraph(10, draw(0, 3) == 0);
    const auto nodes = graph.getMutableNodes();
    const auto root = nodes[draw(0, int(nodes.size()))], other = nodes[draw(0, int(nodes.size()))];
    RC_ASSERT(setOf(reachable(&graph, root, other)) == closure(graph, root->data(), other->data()));
    RC_ASSERT(setOf(reaching(&graph, root)) == closure(graph, root->data(), -1, false));
    RC_ASSERT(isReachable(&graph, root, other) ==
              closure(graph, root->data(), -1).test(other->data()));

    Set done;
    std::size_t innerEdges = 0;
    for (const auto& component : tarjans(&graph)) {
      const int member = component.getNodes()[0]->data();
      const Set ahead = closure(graph, member, -1), own = setOf(component.getNodes());
      RC_ASSERT(own == (ahead & closure(graph, member, -1, false)));
      RC_ASSERT((done & own).none());
      RC_ASSERT((ahead & ~(done |= own)).none());
      Numbers::SubgraphType induced({component.getNodes().begin(), component.getNodes().end()});
      induceEdges(&induced);
      for (const auto edge : graph.getMutableEdges()) {
        const bool isInner = own[edge->tail()->data()] && own[edge->head()->data()];
        RC_ASSERT(component.hasEdge(edge) == isInner);
        RC_ASSERT(induced.hasEdge(edge) == isInner);
        innerEdges += isInner;
      }
    }
    RC_ASSERT(done == setOf(nodes));

    const auto [status, order, cycle] = topoSort(&graph);
    RC_ASSERT(cycle.empty() == (innerEdges == 0));
    RC_ASSERT(order.size() == (cycle.empty() ? nodes.size() : 0));
    for (std::size_t at = 0; at < cycle.size(); ++at) {
      RC_ASSERT(graph.hasEdge(cycle[at], cycle[(at + 1) % cycle.size()]));
    }
    for (Set placed; const auto node : order) {
      for (const auto edge : node->getInEdges()) RC_ASSERT(placed.test(edge->tail()->data()));
      RC_ASSERT(!placed.test(node->data()));
      placed.set(node->data());
    }
  });
}

void checkDominance(const Numbers& graph, Numbers::NodeRef root, bool isForward) {
  const auto nodes = graph.getMutableNodes();
  const Set reached = closure(graph, root->data(), -1, isForward);
  // A node dominates what its removal cuts off.
  std::vector<Set> below;
  below.reserve(nodes.size());
  for (const auto node : nodes)
    below.push_back(reached & ~closure(graph, root->data(), node->data(), isForward));

  const auto parents =
      isForward ? immediateDominatorMap(&graph, root) : immediatePostDominatorMap(&graph, root);
  const auto tree = isForward ? dominatorTree(&graph, root) : postDominatorTree(&graph, root);
  const auto frontiers =
      isForward ? dominanceFrontierMap(&graph, root) : postDominanceFrontierMap(&graph, root);
  RC_ASSERT(parents.size() == reached.count());
  RC_ASSERT(parents.at(root) == root);
  RC_ASSERT(tree.getEdgesCount() + 1 == reached.count());
  for (const auto edge : tree.getMutableEdges())
    RC_ASSERT(parents.at(edge->head()->data()) == edge->tail()->data());
  for (const auto twin : tree.getMutableNodes()) {
    Set subtree;
    for (const auto each : reachable(&tree, twin)) subtree.set(each->data()->data());
    RC_ASSERT(subtree == below[twin->data()->data()]);
  }
  for (const auto node : nodes) {
    Set frontier;
    for (const auto edge : graph.getMutableEdges()) {
      const int from = (isForward ? edge->tail() : edge->head())->data();
      const int to = (isForward ? edge->head() : edge->tail())->data();
      if (below[node->data()][from] && (to == node->data() || !below[node->data()][to]))
        frontier.set(to);
    }
    RC_ASSERT(frontiers.contains(node) == frontier.any());
    if (frontier.any()) RC_ASSERT(setOf(frontiers.at(node)) == frontier);
  }
}

TEST_CASE("dominators, post-dominators and their frontiers agree with their definitions") {
  checkProperty(200, [] {
    const Numbers graph = randomGraph(14);
    const auto root = graph.getMutableNodes()[draw(0, int(graph.getNodesCount()))];
    checkDominance(graph, root, true);
    checkDominance(graph, root, false);
  });
}

TEST_CASE("binaryMatch agrees with peeling one node at a time, and its groups collapse") {
  checkProperty(150, [] {
    Numbers graph = randomGraph(10, true);
    const Set passing(draw(0, 1 << 10));
    const auto groups = binaryMatch(&graph, [&](auto node) { return passing[node->data()]; });

    const auto nodes = graph.getMutableNodes();
    std::vector<Set> waves;
    Set peeled;
    for (bool verdict = true; peeled.count() < nodes.size(); verdict = !verdict) {
      const Set before = peeled;
      for (std::size_t sweep = 0; sweep < nodes.size(); ++sweep) {
        for (const auto node : nodes) {
          const auto isPeeled = [&](auto edge) { return peeled.test(edge->tail()->data()); };
          if (passing[node->data()] == verdict && std::ranges::all_of(node->getInEdges(), isPeeled))
            peeled.set(node->data());
        }
      }
      if (verdict && peeled != before) waves.push_back(peeled ^ before);
    }
    RC_ASSERT(groups.size() == waves.size());
    for (std::size_t index = 0; auto group : groups) {
      RC_ASSERT(setOf(group.getNodes()) == waves[index++]);
      induceEdges(&group);
      for (const auto edge : group.getEdges()) graph.deleteEdge(edge);
      for (const auto node : group.getNodes()) graph.replaceNode(node, group.getNodes()[0]);
    }
    RC_ASSERT(topoSort(&graph).cycle.empty());
  });
}

}  // namespace
}  // namespace nom::test
