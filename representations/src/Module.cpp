#include "nomnigraph/Representations/Module.h"

#include <algorithm>

#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {
namespace {

void appendNested(const Block& block, std::vector<NodeRef>& ops) {
  for (NodeRef op = block.firstInstruction(); op != block.terminator();
       op = detail::Editor::next(op)) {
    ops.push_back(op);
    for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks()) appendNested(*inner, ops);
  }
}

/// Gives every input that shares a named dimension with `fixed` the same size there.
void narrowInputs(const NNModule& module, NodeRef fixed, const Shape& shape) {
  const Type declared = nn::getType(fixed);
  const Type narrow(declared.dtype(), Dims(shape.begin(), shape.end()));
  const auto refuse = [&] {
    fail("the input '{}' is {}, and cannot have the shape {}", nn::getName(fixed),
         toString(declared), nom::toString(shape));
  };
  if (declared.kind() == Type::Kind::Sequence) refuse();
  if (!declared.hasRank()) return nn::get<Tensor>(fixed)->setType(narrow);
  if (declared.rank() != shape.size()) refuse();

  for (const NodeRef input : module.inputs()) {
    const Type& type = nn::getType(input);
    if (!type.hasRank()) continue;
    Dims dims = type.dims();
    for (Dim& dim : dims) {
      const auto at = std::ranges::find(declared.dims(), dim.byName(), &Dim::byName);
      if (!dim.isConstant() && at != declared.dims().end()) {
        dim = narrow.dims()[static_cast<std::size_t>(at - declared.dims().begin())];
      }
    }
    nn::get<Tensor>(input)->setType({type.dtype(), std::move(dims)});
  }
  if (nn::getType(fixed).differsFrom(narrow)) refuse();
  nn::get<Tensor>(fixed)->setType(narrow);
}

}  // namespace

std::vector<std::pair<NodeId, NodeId>> impliedEdges(const NNGraph& graph) {
  std::vector<std::pair<NodeId, NodeId>> edges;
  const Topology& topology = graph.topology();
  for (const NodeId id : topology.nodes()) {
    const Value* value = graph.nodeData(id).get();
    if (!value || !Instruction::classof(value)) continue;
    const Block* block = static_cast<const Instruction*>(value)->getBlock();
    if (!block || !block->owner()) continue;
    const NodeId owner = block->owner().id();
    edges.emplace_back(id, owner);
    if (id != block->terminator().id()) continue;
    for (const NodeRef parameter : block->parameters()) {
      for (const EdgeId edge : topology.inEdges(owner))
        edges.emplace_back(topology.tail(edge), parameter.id());
    }
  }
  return edges;
}

Block::~Block() {
  while (first_) detail::Editor::unplace(*first_);
}

Block* Block::parent() const { return owner_ ? nn::get<Instruction>(owner_)->getBlock() : nullptr; }

bool Block::encloses(const Block& other) const {
  const Block* at = &other;
  while (at && at->depth_ > depth_) at = at->parent();
  return at == this;
}

std::vector<NodeRef> Block::results() const { return nn::getInputs(terminator_); }

NodeRef Block::firstInstruction() const { return terminator_.sibling(first_->id_); }

std::vector<NodeRef> Block::operators() const {
  std::vector<NodeRef> ops;
  for (const Instruction* at = first_; at->next_; at = at->next_) {
    ops.push_back(terminator_.sibling(at->id_));
  }
  return ops;
}

NNModule::NNModule(int opsetVersion)
    : opset(opsetVersion), body_(detail::Editor::createBlock(dataFlow, nullptr, "")) {}

std::vector<NodeRef> NNModule::opsInOrder() const {
  std::vector<NodeRef> ops;
  ops.reserve(dataFlow.getNodesCount() / 2);
  appendNested(*body_, ops);
  return ops;
}

NodeRef NNModule::inputNamed(std::string_view name) const {
  std::vector<std::string> names;
  for (const NodeRef input : inputs()) {
    if (nn::getName(input) == name) return input;
    names.push_back(nn::getName(input));
  }
  const std::string hint = didYouMean(name, names);
  fail("the model has no input '{}'{}", name,
       hint.empty() ? "; its inputs are: " + join(names, ", ") : hint);
}

void NNModule::fixInputShape(std::string_view name, const Shape& shape) {
  elementCount(shape);
  std::vector<std::pair<Tensor*, Type>> before;
  for (const NodeRef node : dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node)) before.emplace_back(nn::get<Tensor>(node), nn::getType(node));
  }
  try {
    narrowInputs(*this, inputNamed(name), shape);
    inferTypes(*this, {.isStrict = true});
  } catch (const Error&) {
    for (const auto& [tensor, type] : before) tensor->setType(type);
    throw;
  }
  // What the file declared is now out of date wherever we know better.
  for (const auto& [tensor, type] : before) {
    const Type& now = tensor->getType();
    if (!now.hasRank() || now.dtype() == DType::Unknown || now.hasSameShape(type)) continue;
    Tensor::Preserved preserved = tensor->getPreserved();
    preserved.declaredType.clear();
    preserved.statedType = {};
    tensor->setPreserved(std::move(preserved));
  }
}

NNModule NNModule::copy() const {
  NNModule result(opset);
  result.info = info;
  detail::Editor::continueDims(result, *this);
  Builder builder(result);
  Cloner cloner;
  // All constants, and first, so that unused ones survive and their order does.
  for (const NodeRef node : dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && nn::getConstant(node)) cloner.valueFor(builder, node);
  }
  cloner.cloneBlock(builder, *body_);
  return result;
}

}  // namespace nom::repr
