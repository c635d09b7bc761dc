#include "Graphs.h"

#include "support/Property.h"

namespace nom::test {

Graph<int> randomGraph(int mostNodes, bool isAcyclic) {
  Graph<int> graph;
  for (int left = draw(0, 2 * mostNodes); left > 0; --left) {
    const auto doomed = graph.createNode();
    graph.createEdge(doomed, doomed);
  }
  graph.deleteNodes(graph.getMutableNodes());

  const int count = draw(1, mostNodes + 1);
  std::vector<Graph<int>::NodeRef> nodes;
  for (int position = 0; position < count; ++position) {
    // So that creation order is no topological order.
    nodes.insert(nodes.begin() + draw(0, position + 1), graph.createNode(position));
  }
  for (int left = draw(0, 3 * count); left > 0; --left) {
    const int a = draw(0, count), b = draw(0, count);
    if (!isAcyclic) {
      graph.createEdge(nodes[a], nodes[b]);
    } else if (a != b) {
      graph.createEdge(nodes[std::min(a, b)], nodes[std::max(a, b)]);
    }
  }
  return graph;
}

}  // namespace nom::test
