// Makes a module whole after edits by hand: checks it, places and orders its operators, types it.
#include <algorithm>
#include <ranges>

#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Edits.h"

namespace nom::repr {
namespace {

using detail::Editor;

Block* commonBlock(Block* a, Block* b) {
  while (a && b && a != b) {
    Block*& deeper = a->depth() > b->depth() ? a : b;
    deeper = deeper->parent();
  }
  return a ? a : b;
}

bool canSee(const Block* from, const Block* home) {
  for (; home && from != home; from = from->parent()) {
    if (!from->owner() || nn::hasTrait(from->owner(), Trait::Isolated)) return false;
  }
  return true;
}

class Coalescer {
 public:
  explicit Coalescer(NNModule& module)
      : module_(module),
        graph_(module.dataFlow),
        nodes_(graph_.getMutableNodes()),
        homes_(graph_.topology().nodeIdBound()) {}

  void run() {
    checkNodes();
    checkBlocks();
    for (const NodeRef node : nodes_) {
      if (nn::is<Tensor>(node)) checkValue(node);
    }
    listInstructions();
    findHomes(sorted());
    const std::vector<NodeRef> order = sorted();
    checkOperators();

    for (const NodeRef value : newInputs_) Editor::addParameter(module_.body(), value);
    for (const NodeRef op : order) {
      if (!nn::is<Return>(op)) Editor::place(op, homes_[op.id()]->terminator());
    }
    for (const NodeRef op : order) {
      if (!nn::is<Return>(op)) retype(op);
    }
  }

 private:
  void checkNodes() const {
    if (std::ranges::any_of(nodes_, [](NodeRef node) { return !node->data(); })) {
      fail("a node of the graph is empty; each must hold a value or an operator");
    }
    const Topology& topology = graph_.topology();
    for (const EdgeId id : topology.edges()) {
      const NodeRef tail = graph_.node(topology.tail(id)), head = graph_.node(topology.head(id));
      if (nn::is<Tensor>(tail) == nn::is<Tensor>(head) || nn::is<Return>(tail)) {
        // Not `describe`, which takes the graph to be bipartite.
        fail("an edge runs from '{}' to '{}'; it must join a value and an operator",
             nn::getName(tail), nn::getName(head));
      }
    }
  }

  /// Raw edits can also delete parts of a block, or bring in parts of another module's.
  void checkBlocks() {
    blocks_.push_back(&module_.body());
    for (const NodeRef node : nodes_) {
      if (!nn::is<NeuralNetOperator>(node)) continue;
      for (const auto& block : nn::get<NeuralNetOperator>(node)->getBlocks()) {
        blocks_.push_back(block.get());
      }
    }
    for (Block* block : blocks_) {
      std::vector<NodeRef> parts = block->parameters();
      parts.push_back(block->terminator());
      for (const NodeRef part : parts) {
        if (!graph_.hasNode(part)) {
          fail("an input or the Return of {} is gone from the graph",
               block->owner() ? "the block '" + block->name() + "'" : "the module");
        }
        homes_[part.id()] = block;
      }
    }
    for (const NodeRef node : nodes_) {
      if (nn::is<NeuralNetOperator>(node)) {
        Block* block = homes_[node.id()] = nn::get<Instruction>(node)->getBlock();
        if (!block || graph_.hasNode(block->terminator())) continue;
      } else if (homes_[node.id()] ||
                 (nn::is<Tensor>(node) && !nn::get<Tensor>(node)->isParameter())) {
        continue;
      }
      fail("a block that this module does not have still claims {}", nn::describe(node));
    }
  }

  void checkValue(NodeRef value) {
    const bool isGiven = homes_[value.id()] || nn::getConstant(value);
    if (value->getInDegree() > 1) {
      fail("{} has {} producers", nn::describe(value), value->getInDegree());
    }
    if (isGiven && nn::hasProducer(value)) {
      fail("{} is an input or a constant, and yet has a producer", nn::describe(value));
    }
    if (isGiven || nn::hasProducer(value) || nn::isAbsent(value) || value->getOutDegree() == 0)
      return;
    if (module_.info.irVersion == 0) return newInputs_.push_back(value);
    // A sparse initializer stays in its block's part of the file.
    const std::string& name = nn::getName(value);
    const auto mentions = [&](const Block* block) {
      return block->preserved.find(name) != std::string::npos;
    };
    if (name.empty() || std::ranges::none_of(blocks_, mentions)) {
      fail("nothing makes {}; give it a producer or data, or add an input with Builder::input",
           nn::describe(value));
    }
  }

  /// Those that have a place come first, so that they keep their order where it is good.
  void listInstructions() {
    instructions_ = module_.opsInOrder();
    for (const NodeRef node : nodes_) {
      if (nn::is<Instruction>(node) && (nn::is<Return>(node) || !homes_[node.id()])) {
        instructions_.push_back(node);
      }
    }
  }

  /// Each instruction after its operands' producers, and after all inside its blocks.
  std::vector<NodeRef> sorted() const {
    std::vector<std::uint32_t> positions(homes_.size());
    std::vector<std::vector<std::uint32_t>> inside(homes_.size());
    for (std::uint32_t position = 0; const NodeRef each : instructions_) {
      const Block* home = homes_[each.id()];
      if (home && home->owner()) inside[home->owner().id()].push_back(position);
      positions[each.id()] = position++;
    }
    const Topology& topology = graph_.topology();
    const auto order = algorithm::detail::dependenciesFirst(
        instructions_.size(), [&](std::uint32_t position, std::vector<std::uint32_t>& before) {
          const NodeId id = instructions_[position].id();
          for (const EdgeId edge : topology.inEdges(id)) {
            const NodeId producer = detail::producerAt(topology, topology.tail(edge));
            if (producer != kNoId) before.push_back(positions[producer]);
          }
          before.insert(before.end(), inside[id].begin(), inside[id].end());
        });
    if (!order.cycle.empty()) {
      constexpr std::size_t kMostNamed = 8;
      fail("the graph has a cycle: {}, which needs {}",
           join(order.cycle | std::views::take(kMostNamed), " needs ",
                [&](std::uint32_t position) { return nn::describe(instructions_[position]); }),
           order.cycle.size() > kMostNamed ? "others that need the first" : "the first");
    }
    std::vector<NodeRef> result;
    result.reserve(order.vertices.size());
    for (const std::uint32_t position : order.vertices) result.push_back(instructions_[position]);
    return result;
  }

  /// Null for what every block can see.
  Block* homeOfValue(NodeRef value) const {
    return homes_[(nn::hasProducer(value) ? nn::getProducer(value) : value).id()];
  }

  void findHomes(const std::vector<NodeRef>& order) {
    // Going by the consumers never takes an operator out of the branch that guards it.
    for (const NodeRef op : order | std::views::reverse) {
      Block*& home = homes_[op.id()];
      if (home) continue;
      for (const NodeRef result : nn::getOutputs(op)) {
        for (const EdgeRef use : result->getOutEdges())
          home = commonBlock(home, homes_[use->head().id()]);
      }
    }
    for (const NodeRef op : order) {
      Block*& home = homes_[op.id()];
      if (home) continue;
      home = &module_.body();
      for (const NodeRef operand : nn::getInputs(op)) {
        Block* other = homeOfValue(operand);
        if (other && other->depth() > home->depth()) home = other;
      }
    }
  }

  void checkOperators() const {
    for (const NodeRef node : instructions_) {
      const std::vector<NodeRef> operands = nn::getInputs(node);
      for (const NodeRef operand : operands) {
        if (!canSee(homes_[node.id()], homeOfValue(operand))) {
          fail("{} cannot see {} from its block", nn::describe(node), nn::describe(operand));
        }
      }
      if (nn::is<Return>(node)) continue;
      const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(node);
      try {
        checkSignature(op, operands);
        checkOpset(op, operands, module_.opset);
        for (const std::string& name : op.getDef().blocks) op.getBlockNamed(name);
        if (node->getOutDegree() > op.getDef().maxResults) {
          fail("it has at most {}", plural(op.getDef().maxResults, "result"));
        }
      } catch (const Error& error) {
        fail("{}: {}", nn::describe(node), error.what());
      }
    }
  }

  void retype(NodeRef op) {
    const std::vector<NodeRef> results = nn::getOutputs(op);
    std::vector<Type> before;
    before.reserve(results.size());
    for (const NodeRef result : results) before.push_back(nn::getType(result));
    // Inside a block an operator may never run.
    if (homes_[op.id()]->owner()) {
      tryInferTypes(module_, op);
    } else {
      inferTypes(module_, op);
    }
    for (std::size_t index = 0; index < results.size(); ++index) {
      Tensor& result = *nn::get<Tensor>(results[index]);
      if (!result.getType().differsFrom(before[index])) continue;
      result.setPreserved({.notes = result.getPreserved().notes});
    }
  }

  NNModule& module_;
  const NNGraph& graph_;
  std::vector<NodeRef> nodes_, instructions_, newInputs_;
  std::vector<Block*> blocks_;
  /// By id: the block of each instruction and parameter.
  std::vector<Block*> homes_;
};

}  // namespace

void nn::coalesceInsertedDataDependencies(NNModule* module) { Coalescer(*module).run(); }

}  // namespace nom::repr
