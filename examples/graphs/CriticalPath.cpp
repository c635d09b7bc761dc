// Finds a model's critical path with Boost.Graph, on the module's own graph.
//
// An operator costs as much as the elements that it writes. A named dimension counts as 1, and what
// happens inside an If or a Loop is not counted.
#include <boost/graph/dag_shortest_paths.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <boost/property_map/function_property_map.hpp>
#include <iostream>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Graph/Boost.h"
#include "nomnigraph/Representations/Queries.h"

namespace {

using namespace nom::repr;

double costOf(NodeRef node) {
  if (!nn::is<NeuralNetOperator>(node)) return 0;
  double cost = 0;
  for (const NodeRef result : nn::getOutputs(node)) {
    double elements = nn::isAbsent(result) ? 0 : 1;
    if (const nom::Type& type = nn::getType(result); type.hasRank()) {
      for (const nom::Dim& dim : type.dims()) elements *= double(dim.constant().value_or(1));
    }
    cost += elements;
  }
  return cost;
}

void printCriticalPath(const NNModule& module) {
  // All outputs lead to the Return. The longest path to it is the shortest from it, against the
  // edges and with negated costs.
  const NNGraph& graph = module.dataFlow;
  const NodeRef end = module.body().terminator();
  const auto reversed = boost::make_reverse_graph(graph);
  using Edge = boost::graph_traits<decltype(reversed)>::edge_descriptor;
  const auto weights = boost::make_function_property_map<Edge>(
      [&](Edge edge) { return -costOf(target(edge, reversed)); });

  const auto index = get(boost::vertex_index, graph);
  std::vector<double> distances(num_vertices(graph));
  std::vector<NodeRef> next(num_vertices(graph));
  boost::dag_shortest_paths(
      reversed, end,
      boost::weight_map(weights)
          .distance_map(boost::make_iterator_property_map(distances.begin(), index))
          .predecessor_map(boost::make_iterator_property_map(next.begin(), index)));

  NodeRef start = end;
  for (const NodeRef node : graph.getMutableNodes()) {
    if (distances[index[node]] < distances[index[start]]) start = node;
  }
  std::cout.precision(15);
  for (NodeRef node = start; node != end; node = next[index[node]]) {
    if (nn::is<NeuralNetOperator>(node))
      std::cout << costOf(node) << '\t' << nn::describe(node) << '\n';
  }
  std::cout << std::abs(distances[index[start]]) << "\telements on the critical path\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: critical_path MODEL\n";
    return 2;
  }
  try {
    printCriticalPath(nom::converters::loadModel(argv[1]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
