// One backward sweep finds the groups. A group runs where its last operator stood, and an operator
// joins the group of its first user. All its other users then run later still, so no group can
// make a cycle, and nothing has to be searched or moved.
#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::transforms {
namespace {

using namespace repr;

// These keep a program's registers in the first-level cache, and a CUDA kernel's arguments in 4 KB.
constexpr std::size_t kMostOperators = 96;
constexpr std::size_t kMostLoadsAndStores = 32;

struct Group {
  /// The last operator first.
  std::vector<NodeRef> members;
  std::unordered_set<NodeRef> reads;
  std::size_t stores = 1;
};

/// Arithmetic on sizes is too small to gain, and its results are needed on the host.
bool computesShape(NodeRef op) {
  constexpr std::int64_t kLongestShape = 8;
  const auto isShapeLike = [](NodeRef value) {
    const Type& type = nn::getType(value);
    const std::optional<Shape> shape = type.staticShape();
    return !isFloating(type.dtype()) && shape &&
           (shape->empty() || (shape->size() == 1 && shape->front() <= kLongestShape));
  };
  return isShapeLike(nn::getOutput(op)) && std::ranges::all_of(nn::getInputs(op), isShapeLike);
}

class Grouping {
 public:
  Grouping(const NNModule& module, bool join)
      : join_(join), groupOf_(module.dataFlow.topology().nodeIdBound(), kNoId) {
    sweep(module.body());
  }

  /// Within a block, the last first.
  const std::vector<Group>& groups() const { return groups_; }

 private:
  void sweep(const Block& block) {
    const std::vector<NodeRef> ops = block.operators();
    for (const NodeRef op : ops | std::views::reverse) {
      if (!nn::hasTrait(op, Trait::Isolated)) {
        for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks()) sweep(*inner);
      }
      if (!kernels::isFusible(op) || op->getInDegree() >= kMostLoadsAndStores || computesShape(op))
        continue;
      if (nn::getOutput(op)->getOutDegree() == 0 || (join_ && joinFirstUser(op, block))) continue;
      groups_.emplace_back();
      add(op, static_cast<std::uint32_t>(groups_.size() - 1));
    }
  }

  void add(NodeRef op, std::uint32_t index) {
    Group& group = groups_[index];
    groupOf_[op.id()] = index;
    group.members.push_back(op);
    group.reads.erase(nn::getOutput(op));
    for (const NodeRef operand : nn::getInputs(op)) {
      if (!kernels::isImmediate(operand)) group.reads.insert(operand);
    }
  }

  bool joinFirstUser(NodeRef op, const Block& block) {
    const NodeRef value = nn::getOutput(op);
    std::uint64_t firstKey = UINT64_MAX;
    std::uint32_t first = kNoId;
    std::unordered_set<std::uint32_t> places;
    for (const EdgeRef use : value->getOutEdges()) {
      const NodeRef user = nn::liftTo(use->head(), block);
      const std::uint32_t index = groupOf_[user.id()];
      const std::uint64_t key =
          nn::get<Instruction>(index == kNoId ? user : groups_[index].members.front())
              ->getOrderKey();
      places.insert(index);
      if (key > firstKey) continue;
      firstKey = key;
      first = index;
    }
    if (first == kNoId) return false;

    Group& group = groups_[first];
    const Type &own = nn::getType(value),
               &space = nn::getType(nn::getOutput(group.members.front()));
    const bool isStored = places.size() > 1;
    // A result spans the group's whole space. A smaller value would be computed many times over.
    if (isStored ? !own.hasSameShape(space) : own.withDType(space.dtype()).differsFrom(space))
      return false;
    if (group.members.size() == kMostOperators ||
        group.reads.size() + group.stores + op->getInDegree() > kMostLoadsAndStores) {
      return false;
    }
    group.stores += isStored ? 1 : 0;
    add(op, first);
    return true;
  }

  bool join_;
  std::vector<std::uint32_t> groupOf_;
  std::vector<Group> groups_;
};

void appendOnce(std::vector<NodeRef>& list, NodeRef node) {
  if (std::ranges::count(list, node) == 0) list.push_back(node);
}

void replaceByGroup(Edit& edit, const std::vector<NodeRef>& members, bool readsSplits) {
  const std::unordered_set<NodeRef> inside(members.begin(), members.end());
  std::vector<NodeRef> splits, wholes, others, results;
  for (const NodeRef op : members) {
    for (const NodeRef operand : nn::getInputs(op)) {
      const NodeRef producer = nn::getProducer(operand);
      if (inside.contains(producer) || kernels::isImmediate(operand)) continue;
      if (readsSplits && producer && kernels::isReadInPlace(producer)) {
        appendOnce(splits, producer);
        appendOnce(wholes, nn::getInput(producer, 0));
      } else {
        appendOnce(others, operand);
      }
    }
    const auto leaves = [&](EdgeRef use) { return !inside.contains(use->head()); };
    if (std::ranges::any_of(nn::getOutput(op)->getOutEdges(), leaves))
      results.push_back(nn::getOutput(op));
  }
  std::vector<NodeRef> operands = wholes;
  for (const NodeRef operand : others) appendOnce(operands, operand);

  const NodeRef group = edit.begin(operatorNamed("prim::FusionGroup"), operands);
  Builder body = edit.addBlock(group, "subgraph");
  std::vector<NodeRef> parameters;
  parameters.reserve(operands.size());
  for (const NodeRef operand : operands)
    parameters.push_back(body.input(nn::getName(operand), nn::getType(operand)));
  // Each Split is copied apart from the rest: it reads a parameter, and its sizes stay constants.
  Cloner cloner;
  for (std::size_t index = 0; index < operands.size(); ++index)
    cloner.map(operands[index], parameters[index]);
  for (const NodeRef split : splits) {
    Cloner alone;
    alone.map(nn::getInput(split, 0),
              parameters[static_cast<std::size_t>(
                  std::ranges::find(operands, nn::getInput(split, 0)) - operands.begin())]);
    alone.cloneOperator(body, split);
    for (const NodeRef part : nn::getOutputs(split)) cloner.map(part, alone.valueFor(body, part));
  }
  for (const NodeRef op : members) cloner.cloneOperator(body, op);
  for (const NodeRef result : results) body.output(cloner.valueFor(body, result));
  for (std::size_t index = 0; const NodeRef result : edit.finish(group, results.size()))
    edit.replace(results[index++], result);
}

}  // namespace

void fuse(Rewriter& rw, bool join) {
  const Grouping grouping(rw.module(), join);
  for (const Group& group : grouping.groups()) {
    const std::vector<NodeRef> members(group.members.rbegin(), group.members.rend());
    rw.apply("fuse", members.back(), [&](Edit& edit) { replaceByGroup(edit, members, join); });
  }
}

}  // namespace nom::transforms
