// Order, components and reachability in any Graph<T>, and with them Dominators.h.
//
// Each call is linear, and none recurses. Results are snapshots, and their order depends only on
// the order in which nodes and edges were made. A node that is not the graph's makes a call throw.
// In a model, order and reachability also lead through blocks: see repr::impliedEdges.
#pragma once

#include <cstddef>
#include <vector>

#include "nomnigraph/Graph/Dominators.h"
#include "nomnigraph/Graph/Graph.h"
#include "nomnigraph/Graph/detail/ByIds.h"

namespace nom::algorithm {

template <typename G>
struct TopoSort {
  struct Result {
    enum Status { OK, CYCLE };
    Status status = OK;
    /// Every node after those with an edge to it. Empty if there is a cycle.
    std::vector<typename G::NodeRef> nodes;
    /// One cycle: each node has an edge to the next, and the last to the first.
    std::vector<typename G::NodeRef> cycle;
  };
};

/// Nodes that were made in a good order keep it.
template <typename G>
typename TopoSort<G>::Result topoSort(const G* graph) {
  using Result = typename TopoSort<G>::Result;
  const detail::Order order = detail::topologicalOrder(detail::WithImpliedEdges(*graph));
  return {order.cycle.empty() ? Result::OK : Result::CYCLE, detail::nodesOf(*graph, order.vertices),
          detail::nodesOf(*graph, order.cycle)};
}

/// The strongly connected components with their inner edges, each after all that it reaches.
template <typename G>
std::vector<typename G::SubgraphType> tarjans(const G* graph) {
  const detail::Components found = detail::strongComponents(graph->topology());
  std::vector<typename G::SubgraphType> components;
  components.reserve(found.nodes.size());
  for (std::size_t index = 0; index < found.nodes.size(); ++index) {
    components.emplace_back(detail::nodesOf(*graph, found.nodes, index),
                            detail::edgesOf(*graph, found.edges, index));
  }
  return components;
}

/// `root` and all that a path from it leads to without entering `ignored`, nearest first.
template <typename G>
std::vector<typename G::NodeRef> reachable(const G* graph, typename G::NodeRef root,
                                           typename G::NodeRef ignored = nullptr) {
  return detail::nodesOf(
      *graph, detail::reach({detail::WithImpliedEdges(*graph), detail::Direction::Forward},
                            detail::idIn(*graph, root, "reachable"),
                            ignored ? detail::idIn(*graph, ignored, "reachable") : kNoId));
}

/// The same against the edges: `end` and all that has a path to it.
template <typename G>
std::vector<typename G::NodeRef> reaching(const G* graph, typename G::NodeRef end,
                                          typename G::NodeRef ignored = nullptr) {
  return detail::nodesOf(
      *graph, detail::reach({detail::WithImpliedEdges(*graph), detail::Direction::Backward},
                            detail::idIn(*graph, end, "reaching"),
                            ignored ? detail::idIn(*graph, ignored, "reaching") : kNoId));
}

/// Every node reaches itself.
template <typename G>
bool isReachable(const G* graph, typename G::NodeRef from, typename G::NodeRef to) {
  const NodeId wanted = detail::idIn(*graph, to, "isReachable");
  return detail::reach({detail::WithImpliedEdges(*graph), detail::Direction::Forward},
                       detail::idIn(*graph, from, "isReachable"), kNoId, wanted)
             .back() == wanted;
}

/// Splits the nodes that pass into groups, any or all of which can be collapsed without making a
/// cycle. It peels off all ready nodes that pass, then all that fail, and so on; each passing wave
/// is a group, without edges and in topological order. Throws if the graph has a cycle.
template <typename G, typename Predicate>
std::vector<typename G::SubgraphType> binaryMatch(const G* graph, Predicate predicate) {
  const detail::Lists waves =
      detail::passingWaves(detail::WithImpliedEdges(*graph),
                           [&](NodeId id) { return bool(predicate(graph->node(id))); });
  std::vector<typename G::SubgraphType> groups;
  groups.reserve(waves.size());
  for (std::size_t index = 0; index < waves.size(); ++index) {
    groups.emplace_back(detail::nodesOf(*graph, waves, index));
  }
  return groups;
}

/// Adds every edge between two of the subgraph's nodes.
template <typename T, typename... U>
void induceEdges(Subgraph<T, U...>* subgraph) {
  for (const auto node : subgraph->getNodes()) {
    const Topology& topology = node.topology();
    for (const EdgeId edge : topology.outEdges(node.id())) {
      if (subgraph->hasNode(node.sibling(topology.head(edge)))) {
        subgraph->addEdge(node.siblingEdge(edge));
      }
    }
  }
}

/// All of the graph.
template <typename G>
typename G::SubgraphType createSubgraph(const G* graph) {
  return typename G::SubgraphType(graph->getMutableNodes(), graph->getMutableEdges());
}

}  // namespace nom::algorithm
