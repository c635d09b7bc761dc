#include "nomnigraph/Representations/Edits.h"

#include <algorithm>
#include <unordered_set>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::repr {
namespace {

/// Handles give write access to their graph, and the edges of an NNGraph hold nothing, so these
/// edits need only the topology.
template <typename A, typename B>
Topology& sharedTopology(NodeRef a, NodeRef b) {
  nn::get<A>(a);
  nn::get<B>(b);
  if (&a.topology() != &b.topology()) nom::detail::failForeign("node");
  return const_cast<Topology&>(a.topology());
}

NodeRef valueLike(NNGraph& graph, NodeRef value) {
  const std::string& name = nn::getName(value);
  return graph.createNode(std::make_unique<Tensor>(name.empty() ? name : name + "_"));
}

}  // namespace

NodeRef detail::insertOperator(NNGraph& graph, NodeRef from, NodeRef to,
                               std::unique_ptr<NeuralNetOperator> op) {
  const bool isOperand = nn::is<Tensor>(from) && nn::is<NeuralNetOperator>(to);
  const bool isResult = nn::is<NeuralNetOperator>(from) && nn::is<Tensor>(to);
  if (!graph.hasEdge(from, to) || !(isOperand || isResult)) {
    fail("insertOp: {} is neither an operand nor the producer of {}", nn::describe(from),
         nn::describe(to));
  }
  const NodeRef node = graph.createNode(std::move(op));
  const NodeRef value = valueLike(graph, isOperand ? from : to);
  for (const EdgeRef edge : to->getInEdges()) {
    if (edge->tail() != from) continue;
    isOperand ? graph.moveTail(edge, value) : graph.moveHead(edge, value);
  }
  graph.createEdge(isOperand ? from : value, node);
  graph.createEdge(node, isOperand ? value : to);
  return node;
}

NodeRef detail::convertOperator(NNGraph& graph, NodeRef node,
                                std::unique_ptr<NeuralNetOperator> op) {
  if (!graph.hasNode(node)) nom::detail::failForeign("node");
  const NeuralNetOperator& old = *nn::get<NeuralNetOperator>(node);
  if (!old.getBlocks().empty()) fail("convertNode: {} would lose its blocks", nn::describe(node));
  for (const Attribute& attribute : old.getAttributes()) {
    if (std::ranges::count(op->getAttributes(), attribute.name, &Attribute::name) > 0) continue;
    if (!hasValue(attribute.value)) {
      fail("convertNode: {} would lose its attribute '{}'", nn::describe(node), attribute.name);
    }
    op->setAttribute(attribute.name, attribute.value);
  }
  op->setLabel(old.getLabel());
  const NodeRef converted = graph.createNode(std::move(op));
  if (old.getBlock()) Editor::place(converted, node);
  graph.replaceNode(node, converted);
  graph.deleteNode(node);
  return converted;
}

NodeRef nn::createOutput(NNModule* module, NodeRef producer, std::string name) {
  get<NeuralNetOperator>(producer);
  if (!module->dataFlow.hasNode(producer)) nom::detail::failForeign("node");
  const NodeRef value = module->dataFlow.createNode(std::make_unique<Tensor>(std::move(name)));
  module->dataFlow.createEdge(producer, value);
  return value;
}

void nn::replaceProducer(NodeRef value, NodeRef producer) {
  Topology& topology = sharedTopology<Tensor, NeuralNetOperator>(value, producer);
  if (!hasProducer(value)) fail("replaceProducer: {} has no producer", describe(value));
  topology.moveTail(topology.inEdges(value.id()).front(), producer.id());
}

void nn::replaceAllUsesWith(NodeRef from, NodeRef to) {
  Topology& topology = sharedTopology<Tensor, Tensor>(from, to);
  const NodeRef producer = getProducer(to);
  for (const EdgeRef use : from->getOutEdges()) {
    if (use->head() != producer) topology.moveTail(use.id(), to.id());
  }
}

void nn::replaceAsConsumer(NodeRef from, NodeRef to) {
  Topology& topology = sharedTopology<NeuralNetOperator, NeuralNetOperator>(from, to);
  for (const EdgeRef use : from->getInEdges()) topology.moveHead(use.id(), to.id());
}

NodeRef NNModule::createUniqueDataNode(std::string_view prefix) {
  std::unordered_set<std::string_view> taken;
  for (const NodeId id : dataFlow.topology().nodes()) {
    const auto* value = dyn_cast<Tensor>(dataFlow.nodeData(id));
    if (value && value->getName().starts_with(prefix)) taken.insert(value->getName());
  }
  for (std::size_t number = taken.size();; ++number) {
    std::string name = fmt::format("{}_{}", prefix, number);
    if (!taken.contains(name))
      return dataFlow.createNode(std::make_unique<Tensor>(std::move(name)));
  }
}

}  // namespace nom::repr
