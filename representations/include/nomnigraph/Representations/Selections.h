// Picking nodes out of an NNGraph: by kind, by pattern, or as the boundary of a subgraph.
#pragma once

#include <utility>
#include <vector>

#include "nomnigraph/Representations/Kinds.h"
#include "nomnigraph/Transformations/SubgraphMatcher.h"

namespace nom::repr::nn {

/// The nodes that hold a T, in creation order.
template <typename T>
std::vector<NodeRef> nodeIterator(const NNGraph& graph) {
  std::vector<NodeRef> nodes = graph.getMutableNodes();
  std::erase_if(nodes, [](NodeRef node) { return !is<T>(node); });
  return nodes;
}

template <typename T>
std::vector<std::pair<Held<T>*, NodeRef>> dataIterator(const NNGraph& graph) {
  std::vector<std::pair<Held<T>*, NodeRef>> found;
  for (const NodeRef node : nodeIterator<T>(graph)) found.emplace_back(get<T>(node), node);
  return found;
}

template <typename T>
std::vector<NodeRef> filter(const NNModule& module) {
  return nodeIterator<T>(module.dataFlow);
}

// Of an operator. Being returned counts as a use, so a result that passes can be fused away.

/// Whether it has one result, which is used once, by an operator.
bool hasSingleOutputAndConsumer(NodeRef op);
/// Whether one and the same operator makes every use of its results, and there is a use.
bool hasUniqueConsumer(NodeRef op);

// Of a subgraph's operators, with all inside their blocks. Absent values are not listed.

/// What they read and do not make.
RefSet<NodeRef> getInputs(const NNSubgraph& subgraph);
/// What they make that is used elsewhere, returned, or not used at all.
RefSet<NodeRef> getOutputs(const NNSubgraph& subgraph);

using NNMatchGraph = matcher::MatchGraph<NNGraph>;
using NNMatchPredicate = matcher::MatchPredicate<NNGraph>;

/// Any value, whatever makes it. It stays out of the matched subgraph.
inline NNMatchPredicate matchExternalTensorNode() {
  return NNMatchPredicate(is<Tensor>).nonTerminal().excludeFromSubgraph();
}

}  // namespace nom::repr::nn
