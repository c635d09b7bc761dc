#include "nomnigraph/Internal/Placement.h"

#include <algorithm>

#include "nomnigraph/Internal/Program.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {

using namespace repr;

namespace {

const Block& blockOf(NodeRef op) { return *nn::get<repr::Instruction>(op)->getBlock(); }

/// The values that one operand of an operator, or of a block's end, flows into.
std::vector<NodeRef> reachedFrom(NodeRef user, std::size_t slot) {
  const bool isEnd = nn::is<Return>(user);
  const NodeRef op = isEnd ? blockOf(user).owner() : user;
  std::vector<NodeRef> reached = nn::getOutputs(op);
  const auto& blocks = nn::get<NeuralNetOperator>(op)->getBlocks();
  const auto only = [](const std::vector<NodeRef>& values, std::size_t index) {
    return index < values.size() ? std::vector{values[index]} : std::vector<NodeRef>();
  };
  if (nn::hasTrait(op, Trait::Branches))
    return isEnd ? only(reached, slot) : std::vector<NodeRef>();
  if (nn::hasTrait(op, Trait::Loops)) {
    // The trip count and the condition come before the carried values; a body gives no count.
    const std::size_t place = isEnd ? slot + 1 : slot;
    if (place < 2) return {};
    reached = only(reached, place - 2);
    std::ranges::copy(only(blocks.front()->parameters(), place), std::back_inserter(reached));
    return reached;
  }
  for (const auto& block : blocks)
    std::ranges::copy(block->parameters(), std::back_inserter(reached));
  return reached;
}

}  // namespace

SizeTracker::SizeTracker(NodeRef op) {
  while (blockOf(op).owner()) op = blockOf(op).owner();
  std::vector<NodeRef> waiting = blockOf(op).parameters();
  while (!waiting.empty()) {
    const NodeRef value = waiting.back();
    waiting.pop_back();
    if (!withData_.insert(value).second) continue;
    for (const EdgeRef use : value->getOutEdges()) {
      const NodeRef user = use->head(), owner = nn::is<Return>(user) ? blockOf(user).owner() : user;
      if (!owner || nn::hasTrait(owner, Trait::ReadsShape)) continue;
      const bool isNew = withData_.insert(user).second;
      if (!nn::hasTrait(owner, Trait::Branches | Trait::Loops)) {
        if (isNew) std::ranges::copy(reachedFrom(user, 0), std::back_inserter(waiting));
        continue;
      }
      for (std::size_t slot = 0; slot < user->getInDegree(); ++slot) {
        if (nn::getInput(user, slot) == value)
          std::ranges::copy(reachedFrom(user, slot), std::back_inserter(waiting));
      }
    }
  }
}

bool isArithmeticOnSizes(KernelCall& call, bool isFromSizes) {
  // Without knowing where they come from, only what looks like a shape is taken for one.
  const auto isFew = [&](DType dtype, const Shape& shape) {
    constexpr std::int64_t kMostSizes = 64, kLongestShape = 8;
    return isFromSizes
               ? elementCount(shape) <= kMostSizes
               : !isFloating(dtype) && shape.size() <= 1 && elementCount(shape) <= kLongestShape;
  };
  const auto isFewTensor = [&](const TensorData& tensor) {
    return isFew(tensor.dtype(), tensor.shape());
  };
  const auto isFewOnHost = [&](const RunValue* value) {
    return value->sequence ? std::ranges::all_of(*value->sequence, isFewTensor)
                           : !*value || (value->tensor && isFewTensor(value->tensor));
  };
  const OpDef& def = call.op.getDef();
  if (def.cuda || !std::ranges::all_of(call.inputs, isFewOnHost)) return false;
  if (isFusedGroup(def)) return true;
  const Type type = call.resultType();
  const std::optional<Shape> shape = type.staticShape();
  return type.kind() == Type::Kind::Sequence || !shape || isFew(type.dtype(), *shape);
}

}  // namespace nom::kernels
