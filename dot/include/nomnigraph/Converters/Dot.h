// Any Graph<T> as Graphviz text.
//
// A printer takes a NodeRef or an EdgeRef and returns a map of Dot attributes, whose values are
// escaped for it. Nodes are named by their ids, so the same graph gives the same text.
#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "nomnigraph/Converters/detail/DotWriter.h"
#include "nomnigraph/Graph/Graph.h"

namespace nom::converters {
namespace detail {

struct PlainEdges {
  DotAttributes operator()(const auto& /*edge*/) const { return {}; }
};

inline std::string dotId(NodeId id) { return std::to_string(id); }

void addEdge(DotWriter& dot, const auto& edge, auto& printer) {
  dot.edge(dotId(edge->tail().id()), dotId(edge->head().id()), printer(edge));
}

}  // namespace detail

/// The whole graph, with a dotted box around the nodes of each subgraph.
template <typename T, typename... U, typename NodePrinter,
          typename EdgePrinter = detail::PlainEdges>
std::string convertToDotString(const Graph<T, U...>* graph,
                               const std::vector<typename Graph<T, U...>::SubgraphType*>& subgraphs,
                               NodePrinter nodePrinter, EdgePrinter edgePrinter = {}) {
  detail::DotWriter dot("LR");
  for (const auto node : graph->getMutableNodes())
    dot.node(detail::dotId(node.id()), nodePrinter(node));
  for (const auto edge : graph->getMutableEdges()) detail::addEdge(dot, edge, edgePrinter);
  for (const auto* subgraph : subgraphs) {
    dot.beginCluster({{"style", "dotted"}});
    for (const auto node : subgraph->getNodes()) {
      if (graph->hasNode(node)) dot.node(detail::dotId(node.id()), {});
    }
    dot.endCluster();
  }
  return dot.finish();
}

/// The same for subgraphs as `tarjans` and `binaryMatch` return them.
template <typename T, typename... U, typename NodePrinter,
          typename EdgePrinter = detail::PlainEdges>
std::string convertToDotString(const Graph<T, U...>* graph,
                               std::same_as<std::vector<Subgraph<T, U...>>> auto subgraphs,
                               NodePrinter nodePrinter, EdgePrinter edgePrinter = {}) {
  std::vector<Subgraph<T, U...>*> pointers;
  pointers.reserve(subgraphs.size());
  for (auto& subgraph : subgraphs) pointers.push_back(&subgraph);
  return convertToDotString(graph, pointers, nodePrinter, edgePrinter);
}

template <typename T, typename... U, std::invocable<typename Graph<T, U...>::NodeRef> NodePrinter,
          typename EdgePrinter = detail::PlainEdges>
std::string convertToDotString(const Graph<T, U...>* graph, NodePrinter nodePrinter,
                               EdgePrinter edgePrinter = {}) {
  return convertToDotString(graph, std::vector<Subgraph<T, U...>*>(), nodePrinter, edgePrinter);
}

/// A subgraph's nodes, and all edges of its graph between two of them.
template <typename T, typename... U, typename NodePrinter,
          typename EdgePrinter = detail::PlainEdges>
std::string convertToDotString(const Subgraph<T, U...>* subgraph, NodePrinter nodePrinter,
                               EdgePrinter edgePrinter = {}) {
  detail::DotWriter dot("LR");
  for (const auto node : subgraph->getNodes())
    dot.node(detail::dotId(node.id()), nodePrinter(node));
  for (const auto node : subgraph->getNodes()) {
    for (const auto edge : node->getOutEdges()) {
      if (subgraph->hasNode(edge->head())) detail::addEdge(dot, edge, edgePrinter);
    }
  }
  return dot.finish();
}

}  // namespace nom::converters
