#include <algorithm>
#include <set>

#include "nomnigraph/Graph/Graph.h"
#include "support/Check.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using Numbers = Graph<int, int>;
using Ints = std::vector<int>;

/// A graph as plain lists of the numbers on its nodes and edges.
struct Model {
  struct Node {
    int number;
    Ints in, out;
    bool operator==(const Node&) const = default;
  };
  std::vector<Node> nodes;
  Ints edges;
  bool operator==(const Model&) const = default;

  void eraseEdge(int edge) {
    std::erase(edges, edge);
    for (Node& node : nodes) {
      std::erase(node.in, edge);
      std::erase(node.out, edge);
    }
  }
};

Model modelOf(const Numbers& graph) {
  Model model;
  for (const auto node : graph.getMutableNodes()) {
    Model::Node& entry = model.nodes.emplace_back(node->data());
    for (const auto edge : node->getInEdges())
      entry.in.push_back(edge->head() == node ? edge->data() : -1);
    for (const auto edge : node->getOutEdges())
      entry.out.push_back(edge->tail() == node ? edge->data() : -1);
  }
  for (const auto edge : graph.getMutableEdges()) model.edges.push_back(edge->data());
  return model;
}

void append(Ints& from, Ints& to) {
  if (&from == &to) return;
  to.insert(to.end(), from.begin(), from.end());
  from.clear();
}

void editBoth(Numbers& graph, Model& model, int number) {
  const auto nodes = graph.getMutableNodes();
  const int kind = nodes.empty() ? 0 : draw(0, 12);
  if (kind < 3) {
    graph.createNode(number);
    model.nodes.push_back({number});
    return;
  }
  const int a = draw(0, int(nodes.size())), b = draw(0, int(nodes.size()));
  Model::Node &first = model.nodes[a], &second = model.nodes[b];
  if (kind < 8) {
    graph.createEdge(nodes[a], nodes[b], number);
    model.edges.push_back(number);
    first.out.push_back(number);
    second.in.push_back(number);
  } else if (kind == 8) {
    graph.deleteNode(nodes[a]);
    for (const Ints& side : {first.in, first.out}) {
      for (const int edge : side) model.eraseEdge(edge);
    }
    model.nodes.erase(model.nodes.begin() + a);
  } else if (kind == 9) {
    const auto edge = graph.getEdgeIfExists(nodes[a], nodes[b]);
    RC_ASSERT(bool(edge) == (std::ranges::find_first_of(first.out, second.in) != first.out.end()));
    if (edge) model.eraseEdge(edge->data());
    graph.deleteEdge(edge);
  } else if (kind == 10) {
    graph.replaceNode(nodes[a], nodes[b]);
    append(first.in, second.in);
    append(first.out, second.out);
  } else {
    graph.swapNodes(nodes[a], nodes[b]);
    first.in.swap(second.in);
    first.out.swap(second.out);
  }
}

TEST_CASE("random edits, a copy and a move agree with plain lists") {
  checkProperty(100, [] {
    Numbers graph;
    Model model;
    for (int step = 0, steps = draw(1, 60); step < steps; ++step) {
      editBoth(graph, model, step);
      RC_ASSERT(modelOf(graph) == model);
    }
    Numbers copy = graph.copy(), other;
    graph.moveSubgraph(Numbers::SubgraphType(graph.getMutableNodes()), &other);
    RC_ASSERT(graph.getNodesCount() + graph.getEdgesCount() == 0u);
    RC_ASSERT(modelOf(other).nodes == model.nodes);
    RC_ASSERT(modelOf(copy) == model);
    editBoth(copy, model, 100);
    RC_ASSERT(modelOf(copy) == model);
  });
}

TEST_CASE("a set of handles agrees with std::set") {
  Numbers graph;
  for (int number = 0; number < 70; ++number) graph.createNode(number);
  const auto nodes = graph.getMutableNodes();
  checkProperty(40, [&] {
    std::vector<Numbers::NodeRef> first(draw(0, 20));
    for (auto& node : first) node = nodes[draw(0, 70)];
    RefSet set(first);
    std::set model(first.begin(), first.end());
    for (int step = 0; step < 150; ++step) {
      const auto node = nodes[draw(0, 70)];
      if (step % 3 == 0) {
        RC_ASSERT(set.erase(node) == (model.erase(node) == 1));
      } else {
        RC_ASSERT(set.insert(node) == model.insert(node).second);
      }
    }
    RC_ASSERT(set.size() == model.size());
    for (const auto node : nodes) RC_ASSERT(set.count(node) == model.count(node));
    for (const auto node : model) RC_ASSERT(set[set.indexOf(node)] == node);
  });
}

TEST_CASE("a node cannot move away from its neighbours") {
  Graph<std::unique_ptr<int>> graph, other;
  const auto a = graph.createNode(std::make_unique<int>(1)), b = graph.createNode();
  const auto edge = graph.createEdge(a, b);
  CHECK_FAILS(graph.moveNode(a, &other), "without its neighbours");
  CHECK(other.getNodesCount() == 0);
  graph.deleteEdge(edge);
  CHECK(*graph.moveNode(a, &other)->data() == 1);
  CHECK_FALSE(a.isLive());
}

TEST_CASE("callbacks run in order, and die with their node") {
  std::string log;
  const auto note = [&](const char* what) {
    return [&log, what](Numbers::NodeRef node) { log += what + std::to_string(node->data()); };
  };
  {
    Numbers graph;
    const auto one = graph.createNode(1), two = graph.createNode(2);
    one->registerNotificationCallback(note("a"));
    const CallbackId dropped = one->registerNotificationCallback(note("b"));
    one->notify();
    one->deleteNotificationCallback(dropped);
    one->notify();
    CHECK(log == "a1b1a1");

    log.clear();
    one->deleteDestructorCallback(one->registerDestructorCallback(note("never")));
    one->registerDestructorCallback([&](Numbers::NodeRef node) { graph.deleteNode(node); });
    one->registerDestructorCallback(note("d"));
    two->registerDestructorCallback(note("d"));
    graph.deleteNode(one);
    graph.createNode(3)->notify();
    CHECK(log == "d1");
  }
  CHECK(log == "d1d2");
}

}  // namespace
}  // namespace nom::test
