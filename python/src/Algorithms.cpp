// The graph algorithms, in terms of nodes: the values between them are left out of the results.
#include "nomnigraph/Graph/Algorithms.h"

#include <unordered_set>

#include "Views.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::python {
namespace {

using namespace repr;

nb::list operatorsAmong(const GraphView& graph, const auto& nodes) {
  nb::list views;
  for (const NodeRef node : nodes) {
    if (nn::is<NeuralNetOperator>(node)) views.append(viewObject(graph.lease, node));
  }
  return views;
}

nb::dict nearestOperators(const GraphView& graph, const algorithm::NodeMap<NNGraph>& parents) {
  const nb::dict nearest;
  for (const NodeRef op : graph.module().opsInOrder()) {
    if (!parents.contains(op)) continue;
    NodeRef at = parents.at(op);
    while (!nn::is<NeuralNetOperator>(at) && parents.at(at) != at) at = parents.at(at);
    const bool isFound = at != op && nn::is<NeuralNetOperator>(at);
    nearest[viewObject(graph.lease, op)] = isFound ? viewObject(graph.lease, at) : nb::none();
  }
  return nearest;
}

nb::dict dominators(const GraphView& graph, nb::handle source) {
  const NNModule& module = graph.module();
  if (source.is_none() && module.inputs().empty()) fail("the model has no input to start from");
  return nearestOperators(
      graph, algorithm::immediateDominatorMap(
                 &module.dataFlow, source.is_none() ? module.inputs().front() : graph.own(source)));
}

nb::dict postDominators(const GraphView& graph, nb::handle sink) {
  const NNModule& module = graph.module();
  return nearestOperators(
      graph, algorithm::immediatePostDominatorMap(
                 &module.dataFlow, sink.is_none() ? module.body().terminator() : graph.own(sink)));
}

nb::list binaryMatch(const GraphView& graph, const nb::callable& predicate) {
  std::unordered_set<NodeRef> passing;
  for (const NodeRef op : graph.module().opsInOrder()) {
    if (op.isLive() && nb::bool_(predicate(viewObject(graph.lease, op)))) passing.insert(op);
  }
  // A value goes with its producer, and a Return with the operator whose block it ends.
  const auto passes = [&](NodeRef node) {
    const NodeRef op = nn::is<Tensor>(node)   ? nn::getProducer(node)
                       : nn::is<Return>(node) ? nn::get<Return>(node)->getBlock()->owner()
                                              : node;
    return !op || passing.contains(op);
  };
  nb::list groups;
  for (const NNSubgraph& wave : algorithm::binaryMatch(&graph.module().dataFlow, passes)) {
    if (const nb::list group = operatorsAmong(graph, wave.getNodes()); group.size() > 0)
      groups.append(group);
  }
  return groups;
}

}  // namespace

void bindAlgorithms(nb::class_<GraphView>& graph) {
  graph
      .def(
          "reachable",
          [](const GraphView& view, nb::handle start) {
            return operatorsAmong(view,
                                  algorithm::reachable(&view.module().dataFlow, view.own(start)));
          },
          nb::arg("start"), "The nodes that depend on a node or a value, the nearest first.")
      .def(
          "reaching",
          [](const GraphView& view, nb::handle end) {
            return operatorsAmong(view,
                                  algorithm::reaching(&view.module().dataFlow, view.own(end)));
          },
          nb::arg("end"), "The nodes that a node or a value depends on, the nearest first.")
      .def("dominators", dominators, nb::arg("source") = nb::none(),
           "For each node that depends on `source`, the nearest other node that every path from\n"
           "`source` to it passes, or None. The default source is the first input.")
      .def("post_dominators", postDominators, nb::arg("sink") = nb::none(),
           "For each node that `sink` depends on, the nearest other node that every path from it\n"
           "to `sink` passes, or None. The default sink stands for all outputs together.")
      .def("binary_match", binaryMatch, nb::arg("predicate"),
           "The nodes that pass, in groups. Any group could become one node without making a "
           "cycle.");
}

}  // namespace nom::python
