// Small graphs, stated in a line or drawn at random, and their parts as text.
#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "nomnigraph/Graph/Algorithms.h"
#include "support/Check.h"

namespace nom::test {

using Words = Graph<std::string>;

inline Words::NodeRef named(const Words& graph, const std::string& name) {
  for (const auto node : graph.getMutableNodes()) {
    if (node->data() == name) return node;
  }
  return nullptr;
}

/// `wordsOf("a b c", "a b  b c")` has three nodes, and edges from a to b and from b to c.
inline Words wordsOf(const std::string& nodes, const std::string& edges) {
  Words graph;
  std::istringstream names(nodes), pairs(edges);
  for (std::string name; names >> name;) graph.createNode(name);
  for (std::string tail, head; pairs >> tail >> head;) {
    graph.createEdge(named(graph, tail), named(graph, head));
  }
  return graph;
}

/// The graph of the original nomnigraph's tests. Nothing reaches 5.
inline Words classicGraph(const std::string& moreEdges = "") {
  return wordsOf("entry 1 2 3 4 5 6 7 exit",
                 "entry 1  1 2  2 3  2 4  3 6  4 6  6 7  5 7  7 exit " + moreEdges);
}

std::string spelled(const auto& nodes) {
  std::string text;
  for (const auto node : nodes) text += (text.empty() ? "" : " ") + node->data();
  return text;
}

/// The nodes hold their positions. Deletions have left gaps in the ids, and shuffled them.
Graph<int> randomGraph(int mostNodes, bool isAcyclic = false);

}  // namespace nom::test
