#include "nomnigraph/Graph/Graph.h"

#include "support/Check.h"

namespace nom::test {
namespace {

using Letters = Graph<std::string>;

std::string tailsOf(Letters::NodeRef node) {
  std::string tails;
  for (const auto edge : node->getInEdges()) tails += edge->tail()->data();
  return tails;
}

TEST_CASE("in-edges keep their order through deletions and replacements") {
  Letters graph;
  const auto sink = graph.createNode("sink");
  std::vector<Letters::NodeRef> sources;
  for (const char* name : {"a", "b", "c", "d"})
    graph.createEdge(sources.emplace_back(graph.createNode(name)), sink);

  graph.deleteNode(sources[1]);
  CHECK(tailsOf(sink) == "acd");
  graph.replaceOutEdges(sources[2], graph.createNode("x"));
  CHECK(tailsOf(sink) == "axd");
  graph.deleteEdge(graph.getEdge(sources[3], sink));
  graph.createEdge(sources[2], sink);
  CHECK(tailsOf(sink) == "axc");
  CHECK(graph.getEdgesCount() == 3);
}

TEST_CASE("a handle to a deleted node stays stale when its id is given out again") {
  Letters graph;
  const auto kept = graph.createNode("kept"), old = graph.createNode("old");
  const auto edge = graph.createEdge(kept, old);
  graph.deleteNode(old);
  const auto young = graph.createNode("young");

  CHECK(young.id() == old.id());
  CHECK_FALSE(graph.hasNode(old));
  CHECK_FALSE(graph.hasEdge(edge));
  CHECK_FAILS(old->data(), "after its node was deleted");
  CHECK_FAILS(edge->head(), "after its edge was deleted");
  CHECK_FAILS(graph.createEdge(kept, old), "after its node was deleted");
  graph.deleteNode(old);
  CHECK(young->data() == "young");
}

TEST_CASE("null handles and those of another graph are refused") {
  Letters graph, other;
  const auto own = graph.createNode("own"), foreign = other.createNode("foreign");
  CHECK_FAILS(Letters::NodeRef()->data(), "null");
  CHECK_FAILS(graph.createEdge(own, foreign), "another graph");
  CHECK_FALSE(graph.hasNode(foreign));
  Letters::SubgraphType subgraph;
  subgraph.addNode(own);
  CHECK(subgraph.hasNode(own));
  CHECK_FALSE(subgraph.hasNode(foreign));
}

TEST_CASE("nodes are listed in creation order, whatever their ids") {
  Letters graph;
  const auto a = graph.createNode("a");
  graph.createNode("b");
  graph.deleteNode(a);
  graph.createNode("c");
  std::string order;
  for (const auto node : graph.getMutableNodes()) order += node->data();
  CHECK(order == "bc");
}

TEST_CASE("a graph owns move-only data on nodes and edges, and handles follow a move") {
  using Owning = Graph<std::unique_ptr<int>, std::shared_ptr<int>>;
  const auto weight = std::make_shared<int>(7);
  {
    Owning graph;
    const auto node = graph.createNode(std::make_unique<int>(1));
    const int* address = node->data().get();
    const auto loop = graph.createEdge(node, node, weight);
    for (int more = 0; more < 1000; ++more) graph.createNode();
    const Owning moved = std::move(graph);
    CHECK(moved.hasNode(node));
    CHECK(node->data().get() == address);
    CHECK(*loop->data() == 7);
    CHECK(weight.use_count() == 2);
  }
  CHECK(weight.use_count() == 1);
}

}  // namespace
}  // namespace nom::test
