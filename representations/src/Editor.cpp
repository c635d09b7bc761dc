#include "nomnigraph/Internal/Editor.h"

#include <algorithm>
#include <ranges>

#include "OperatorDetails.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::repr::detail {
namespace {

constexpr std::uint64_t kKeyStride = std::uint64_t{1} << 32;
constexpr std::uint64_t kReturnKey = UINT64_MAX;

void eraseContents(NNGraph& graph, const Block& block, std::vector<NodeRef>* released) {
  const std::vector<NodeRef> inner = block.operators();
  Editor::erase(graph, block.terminator(), released);
  for (const NodeRef each : inner | std::views::reverse) Editor::erase(graph, each, released);
  graph.deleteNodes(block.parameters());
}

}  // namespace

std::unique_ptr<Block> Editor::createBlock(NNGraph& graph, NodeRef owner, std::string name) {
  std::unique_ptr<Block> block(new Block);
  block->name_ = std::move(name);
  block->owner_ = owner;
  block->depth_ = owner ? block->parent()->depth() + 1 : 0;
  if (block->depth_ > kMaxBlockDepth) fail("blocks nest more than {} deep", kMaxBlockDepth);
  block->terminator_ = graph.createNode(std::make_unique<Return>());
  Instruction& end = instructionAt(graph, block->terminator_.id());
  end.id_ = block->terminator_.id();
  end.block_ = block.get();
  end.orderKey_ = kReturnKey;
  block->first_ = &end;
  return block;
}

Block& Editor::addBlock(NNGraph& graph, NodeRef op, std::string name) {
  auto& blocks = nn::get<NeuralNetOperator>(op)->details().blocks;
  return *blocks.emplace_back(createBlock(graph, op, std::move(name)));
}

void Editor::eraseBlock(NNGraph& graph, NodeRef op, std::size_t index) {
  auto& blocks = nn::get<NeuralNetOperator>(op)->details().blocks;
  eraseContents(graph, *blocks[index], nullptr);
  blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(index));
}

Type Editor::withIdentities(NNModule& module, Type type) {
  if (!type.hasRank() || std::ranges::none_of(type.dims(), &Dim::isUnknown)) return type;
  Dims dims = type.dims();
  for (Dim& dim : dims) dim = dim.isUnknown() ? freshDim(module) : dim;
  return {type.dtype(), std::move(dims)};
}

Type Editor::withOwnSizes(NNModule& module, const Type& declared, std::set<std::string>& taken) {
  if (!declared.hasRank()) return declared;
  Dims dims = declared.dims();
  for (Dim& dim : dims) {
    const std::optional<std::string> name = dim.name();
    if (name && !taken.insert(*name).second) dim = dim.namesake(++module.anonymousDims_);
  }
  return {declared.dtype(), std::move(dims)};
}

void Editor::addParameter(Block& block, NodeRef value) {
  nn::get<Tensor>(value)->parameterOf_ = block.terminator_.id();
  block.parameters_.push_back(value);
}

void Editor::removeParameter(Block& block, NodeRef value) {
  nn::get<Tensor>(value)->parameterOf_ = kNoId;
  std::erase(block.parameters_, value);
}

void Editor::place(NodeRef instruction, NodeRef before) {
  Instruction& placed = *nn::get<Instruction>(instruction);
  Instruction& after = *nn::get<Instruction>(before);
  unplace(placed);
  placed.id_ = instruction.id();
  placed.block_ = after.block_;
  placed.previous_ = after.previous_;
  placed.next_ = &after;
  (after.previous_ ? after.previous_->next_ : after.block_->first_) = &placed;
  after.previous_ = &placed;

  // Find the shortest run from here whose keys have room to spare, and space it evenly. Asking
  // more room of a longer run keeps the cost logarithmic when insertions crowd one place.
  const std::uint64_t base = placed.previous_ ? placed.previous_->orderKey_ : 0;
  std::uint64_t count = 1;
  Instruction* end = &after;
  for (; end->next_ && end->orderKey_ - base <= count * (count + 1); end = end->next_) ++count;
  const std::uint64_t stride = std::min(kKeyStride, (end->orderKey_ - base) / (count + 1));
  std::uint64_t key = base;
  for (Instruction* at = &placed; at != end; at = at->next_) at->orderKey_ = key += stride;
}

void Editor::unplace(Instruction& instruction) noexcept {
  if (!instruction.block_) return;
  Instruction* previous = std::exchange(instruction.previous_, nullptr);
  Instruction* following = std::exchange(instruction.next_, nullptr);
  (previous ? previous->next_ : instruction.block_->first_) = following;
  if (following) following->previous_ = previous;
  instruction.block_ = nullptr;
}

NodeRef Editor::next(NodeRef op) { return op.sibling(nn::get<Instruction>(op)->next_->id_); }

NodeRef Editor::addOperator(Builder& builder, std::unique_ptr<NeuralNetOperator> op,
                            std::span<const NodeRef> operands) {
  op->isTentative_ = builder.journal_ != nullptr;
  const NodeRef node = builder.addNode(std::move(op));
  for (const NodeRef operand : operands) builder.module().dataFlow.createEdge(operand, node);
  place(node, builder.before_);
  return node;
}

NodeRef Editor::addResult(Builder& builder, NodeRef op, std::unique_ptr<Tensor> result) {
  const NodeRef value = builder.addNode(std::move(result));
  builder.module().dataFlow.createEdge(op, value);
  return value;
}

// The recursion is over the nesting of blocks, which is bounded.
void Editor::erase(NNGraph& graph, NodeRef op, std::vector<NodeRef>* released) {
  const Topology& topology = graph.topology();
  if (const NeuralNetOperator* holder = operatorAt(graph, op.id())) {
    for (const auto& block : holder->getBlocks()) eraseContents(graph, *block, released);
  }
  if (released) {
    for (const EdgeId edge : topology.inEdges(op.id())) {
      released->push_back(graph.node(topology.tail(edge)));
    }
  }
  while (!topology.outEdges(op.id()).empty()) {
    graph.deleteNode(graph.node(topology.head(topology.outEdges(op.id()).front())));
  }
  graph.deleteNode(op);
}

}  // namespace nom::repr::detail
