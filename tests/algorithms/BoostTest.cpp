#include "nomnigraph/Graph/Boost.h"

#include <boost/graph/dijkstra_shortest_paths.hpp>
#include <boost/graph/dominator_tree.hpp>
#include <boost/graph/graph_concepts.hpp>
#include <boost/graph/graphviz.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/property_map/function_property_map.hpp>

#include "Graphs.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Representations/ControlFlow.h"
#include "support/Modules.h"
#include "support/Property.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

template <typename G>
struct ModelsTheConcepts {
  BOOST_CONCEPT_ASSERT((boost::BidirectionalGraphConcept<G>));
  BOOST_CONCEPT_ASSERT((boost::AdjacencyGraphConcept<G>));
  BOOST_CONCEPT_ASSERT((boost::VertexAndEdgeListGraphConcept<G>));
  BOOST_CONCEPT_ASSERT(
      (boost::ReadablePropertyGraphConcept<G, typename G::NodeRef, boost::vertex_index_t>));
  BOOST_CONCEPT_ASSERT(
      (boost::ReadablePropertyGraphConcept<G, typename G::EdgeRef, boost::edge_index_t>));
};
template struct ModelsTheConcepts<repr::NNCFGraph>;

auto indexed(auto& values, const auto& graph) {
  return boost::make_iterator_property_map(values.begin(), get(boost::vertex_index, graph));
}

TEST_CASE("Boost's shortest paths run on a graph with deleted nodes") {
  using Roads = Graph<std::string, int>;
  Roads roads;
  const auto gone = roads.createNode("gone"), a = roads.createNode("a"), b = roads.createNode("b");
  roads.createEdge(a, gone, 1);
  roads.deleteNode(gone);
  CHECK(boost::get(boost::vertex_index, roads, b) == 1);
  const auto c = roads.createNode("c");
  roads.createEdge(a, c, 9);
  roads.createEdge(a, b, 2);
  const auto last = roads.createEdge(b, c, 3);

  std::vector<int> distances(boost::num_vertices(roads));
  const auto lengths =
      boost::make_function_property_map<Roads::EdgeRef>([](auto road) { return road->data(); });
  boost::dijkstra_shortest_paths(
      roads, a, boost::weight_map(lengths).distance_map(indexed(distances, roads)));
  CHECK(distances == std::vector{0, 2, 5});
  CHECK(get(boost::edge_index, roads, last) == 2);
  CHECK(vertex(2, roads) == c);
  CHECK(edge(b, c, roads).first == last);
  CHECK(*adjacent_vertices(a, roads).first == c);
  CHECK(source(*in_edges(b, roads).first, roads) == a);
  CHECK_FAILS(out_edges(gone, roads), "deleted");
  CHECK_FAILS(out_edges(a, Roads()), "another graph");
}

TEST_CASE("components and dominators agree with Boost's") {
  checkProperty(100, [] {
    Graph<int> graph = randomGraph(40);
    const auto index = get(boost::vertex_index, graph);
    for (const auto node : graph.getMutableNodes()) RC_ASSERT(int(index[node]) == node->data());

    std::vector<std::size_t> numbers(num_vertices(graph));
    const auto components = algorithm::tarjans(&graph);
    RC_ASSERT(components.size() == boost::strong_components(graph, indexed(numbers, graph)));
    for (std::size_t number = 0; number < components.size(); ++number) {
      for (const auto node : components[number].getNodes())
        RC_ASSERT(numbers[index[node]] == number);
    }

    // Boost's dominators want every node to be reachable.
    const auto root = vertex(0, graph);
    for (const auto node : graph.getMutableNodes()) {
      if (!algorithm::isReachable(&graph, root, node)) graph.createEdge(root, node);
    }
    std::vector<Graph<int>::NodeRef> parents(num_vertices(graph));
    boost::lengauer_tarjan_dominator_tree(graph, root, indexed(parents, graph));
    parents[0] = root;
    const auto ours = algorithm::immediateDominatorMap(&graph, root);
    for (const auto node : graph.getMutableNodes())
      RC_ASSERT(ours.at(node) == parents[index[node]]);
  });
}

TEST_CASE("the example's critical path is the dearest, not the longest") {
  const Scratch scratch;
  converters::saveModel(moduleOf("a f32[2]; b f32[50,2]", "Neg(Abs(Exp(a))) + Tanh(b)"),
                        scratch / "m.onnx");
  const Outcome outcome = scratch.run("critical_path m.onnx | cut -d' ' -f1");
  CHECK(outcome.out == "100\tTanh\n100\tAdd\n200\telements\n");
}

struct City {
  std::string name;
  int distance = 0;
};
struct Road {
  int weight = 0;
};

TEST_CASE("bundled properties serve Dijkstra and write_graphviz") {
  using Map = Graph<City, Road>;
  Map g;
  const auto a = g.createNode({"a"}), gone = g.createNode(), b = g.createNode({"b"}),
             c = g.createNode();
  g.deleteNode(gone);
  g[c].name = "c";
  g.createEdge(a, b, {2});
  g.createEdge(a, c, {9});
  const auto last = g.createEdge(b, c);
  put(&Road::weight, g, last, 3);
  CHECK(std::as_const(g)[last].weight == 3);
  CHECK(get(&City::name, g, c) == "c");
  static_assert(std::same_as<boost::vertex_bundle_type<Map>::type, City>);

  const boost::property_map<Map, int Road::*>::const_type weights =
      get(&Road::weight, std::as_const(g));
  boost::dijkstra_shortest_paths(g, a,
                                 boost::weight_map(weights).distance_map(get(&City::distance, g)));
  CHECK(g[b].distance == 2);
  CHECK(get(boost::vertex_bundle, g)[c].distance == 5);

  std::ostringstream out;
  boost::write_graphviz(out, g, boost::make_label_writer(boost::get(&City::name, g)),
                        boost::make_label_writer(get(&Road::weight, g)));
  CHECK(out.str() ==
        "digraph G {\n0[label=a];\n1[label=b];\n2[label=c];\n"
        "0->1 [label=2];\n0->2 [label=9];\n1->2 [label=3];\n}\n");

  boost::dynamic_properties properties;
  properties.property("node_id", get(&City::name, g)).property("weight", get(&Road::weight, g));
  out.str("");
  boost::write_graphviz_dp(out, g, properties);
  CHECK_HAS(out.str(), "b->c  [weight=3];");
  CHECK_THROWS_AS(Map()[a], Error);
}

}  // namespace
}  // namespace nom::test
