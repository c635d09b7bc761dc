#include "nomnigraph/Representations/Queries.h"

#include <fmt/core.h>

#include <algorithm>

#include "nomnigraph/Internal/Editor.h"

void nom::repr::detail::failCast() {
  throw Error("nn::get: this node holds something else; ask nn::is first");
}

namespace nom::repr::nn {
namespace {

/// The node's topology, after a check that it holds a T.
template <typename T>
[[gnu::always_inline]] inline const Topology& checked(const NodeRef& node) {
  get<T>(node);
  return node.topology();
}

EdgeId nth(const auto& edges, std::size_t index) {
  return index < edges.size() ? *std::next(edges.begin(), static_cast<std::ptrdiff_t>(index))
                              : kNoId;
}

}  // namespace

const std::string& getName(NodeRef node) {
  static const std::string kReturn = "return";
  if (is<Tensor>(node)) return get<Tensor>(node)->getName();
  return is<Return>(node) ? kReturn : get<NeuralNetOperator>(node)->getName();
}

std::string describe(NodeRef node) {
  if (is<Tensor>(node)) {
    if (!getName(node).empty()) return fmt::format("'{}'", getName(node));
    if (const TensorData* data = getConstant(node))
      return "the constant " + elementsToString(*data);
    return hasProducer(node) ? "the result of " + describe(getProducer(node)) : "an unnamed value";
  }
  if (is<Return>(node)) return "the results of a block";
  const NeuralNetOperator& op = *get<NeuralNetOperator>(node);
  if (!op.getLabel().empty()) return fmt::format("{} '{}'", op.getName(), op.getLabel());
  for (const NodeRef result : getOutputs(node)) {
    if (!getName(result).empty())
      return fmt::format("{} (result '{}')", op.getName(), getName(result));
  }
  return op.getName();
}

NodeRef getProducer(NodeRef value) {
  const NodeId producer = detail::producerAt(checked<Tensor>(value), value.id());
  return producer == kNoId ? nullptr : value.sibling(producer);
}

std::size_t getResultIndex(NodeRef value) {
  const Topology& topology = checked<Tensor>(value);
  if (!hasProducer(value)) throw Error("getResultIndex: " + describe(value) + " has no producer");
  const EdgeId own = topology.inEdges(value.id()).front();
  const auto results = topology.outEdges(topology.tail(own));
  return static_cast<std::size_t>(std::distance(results.begin(), std::ranges::find(results, own)));
}

std::vector<NodeRef> getConsumers(NodeRef value) {
  const Topology& topology = checked<Tensor>(value);
  std::vector<NodeRef> consumers;
  for (const EdgeId edge : topology.outEdges(value.id())) {
    const NodeRef user = value.sibling(topology.head(edge));
    if (!is<Return>(user)) consumers.push_back(user);
  }
  return consumers;
}

bool hasConsumer(NodeRef value) {
  const Topology& topology = checked<Tensor>(value);
  return std::ranges::any_of(topology.outEdges(value.id()), [&](EdgeId edge) {
    return !is<Return>(value.sibling(topology.head(edge)));
  });
}

bool isReturnedBy(NodeRef value, const Block& block) {
  const Topology& topology = checked<Tensor>(value);
  const NodeId end = block.terminator().id();
  const auto joins = [&](EdgeId edge) {
    return topology.tail(edge) == value.id() && topology.head(edge) == end;
  };
  const auto uses = topology.outEdges(value.id());
  const auto results = topology.inEdges(end);
  return uses.size() < results.size() ? std::ranges::any_of(uses, joins)
                                      : std::ranges::any_of(results, joins);
}

Block* getDefiningBlock(NodeRef value) {
  NodeId source = detail::producerAt(checked<Tensor>(value), value.id());
  if (source == kNoId) source = detail::Editor::parameterOf(*get<Tensor>(value));
  return source == kNoId ? nullptr : get<Instruction>(value.sibling(source))->getBlock();
}

std::vector<NodeRef> getInputs(NodeRef op) {
  const Topology& topology = checked<Instruction>(op);
  std::vector<NodeRef> values;
  values.reserve(op->getInDegree());
  for (const EdgeId edge : topology.inEdges(op.id()))
    values.push_back(op.sibling(topology.tail(edge)));
  return values;
}

std::vector<NodeRef> getOutputs(NodeRef op) {
  const Topology& topology = checked<Instruction>(op);
  std::vector<NodeRef> values;
  values.reserve(op->getOutDegree());
  for (const EdgeId edge : topology.outEdges(op.id()))
    values.push_back(op.sibling(topology.head(edge)));
  return values;
}

NodeRef getInput(NodeRef op, std::size_t index) {
  const Topology& topology = checked<Instruction>(op);
  const EdgeId edge = nth(topology.inEdges(op.id()), index);
  return edge == kNoId ? nullptr : op.sibling(topology.tail(edge));
}

NodeRef getOutput(NodeRef op, std::size_t index) {
  const Topology& topology = checked<Instruction>(op);
  const EdgeId edge = nth(topology.outEdges(op.id()), index);
  return edge == kNoId ? nullptr : op.sibling(topology.head(edge));
}

NodeRef liftTo(NodeRef instruction, const Block& block) {
  while (instruction) {
    const Block* own = get<Instruction>(instruction)->getBlock();
    if (own == &block) return instruction;
    if (!own || own->depth() <= block.depth()) break;
    instruction = own->owner();
  }
  return nullptr;
}

}  // namespace nom::repr::nn
