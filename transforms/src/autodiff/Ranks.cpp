// Types that inference in one sweep cannot give: of what a Loop carries, and of what a sequence
// holds. Gradients need their ranks. The recursion is over the nesting of blocks.
#include <algorithm>

#include "Backward.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::autodiff {
namespace {

using namespace repr;

/// The rank, and the sizes that are constants.
Type outline(const Type& type) {
  if (!type.hasRank()) return type;
  Dims dims = type.dims();
  for (Dim& dim : dims) dim = dim.isConstant() ? dim : Dim();
  return {type.dtype(), std::move(dims)};
}

/// Makes `type` hold for `other` too, and returns whether that changed it. The absent type stands
/// for the tensors of an empty sequence.
bool widen(Type& type, const Type& other) {
  if (other.isAbsent() || (!type.isAbsent() && !type.hasRank())) return false;
  if (type.isAbsent() || !other.hasRank() || other.rank() != type.rank()) {
    type = type.isAbsent() ? other : Type(type.dtype());
    return true;
  }
  Dims dims = type.dims();
  bool isChanged = false;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis].isUnknown() || dims[axis] == other.dims()[axis]) continue;
    dims[axis] = Dim();
    isChanged = true;
  }
  type = {type.dtype(), std::move(dims)};
  return isChanged;
}

/// The rank that an operator's result has whatever is known of its first operand.
std::optional<std::size_t> rankByAttributes(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  std::optional<std::size_t> rank;
  if (data.hasAttribute("perm")) rank = data.getInts("perm").size();
  if (data.hasAttribute("kernel_shape")) rank = data.getInts("kernel_shape").size() + 2;
  if (data.hasAttribute("group") && nn::getType(nn::getInput(op, 1)).hasRank())
    rank = nn::getType(nn::getInput(op, 1)).rank();
  return rank <= kMaxRank ? rank : std::nullopt;
}

class RankFinder {
 public:
  explicit RankFinder(NNModule& module) : module_(module) {}

  /// With `forgets`, what was known of the results rested on a guess.
  void visit(const Block& block, bool forgets) {
    for (const NodeRef op : block.operators()) {
      const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
      const OpDef& def = data.getDef();
      if (def.has(Trait::Unknown)) continue;
      for (const NodeRef result : forgets ? nn::getOutputs(op) : Nodes()) {
        if (nn::getType(result).hasRank()) set(result, Type(dtypeOf(result)));
      }
      if (def.inTable && def.name == "Loop") {
        visitLoop(op);
        continue;
      }
      for (const auto& inner : data.getBlocks()) visit(*inner, forgets);
      tryInferTypes(module_, op);
      if (!def.inTable) continue;
      followSequences(op);
      if (const NodeRef result = nn::getOutput(op); result && !nn::getType(result).hasRank()) {
        if (const auto rank = rankByAttributes(op)) set(result, {dtypeOf(result), Dims(*rank)});
      }
    }
  }

 private:
  /// Of a tensor, its type; of a sequence, that of its tensors.
  Type contentOf(NodeRef value) const {
    if (!isSequence(value)) return nn::getType(value).withDType(dtypeOf(value));
    const auto found = contents_.find(value);
    return found == contents_.end() ? Type(dtypeOf(value)) : found->second;
  }

  void set(NodeRef value, Type type) {
    if (isSequence(value)) {
      contents_[value] = outline(type);
      return;
    }
    if (nn::isAbsent(value) || type.isAbsent() || type.dtype() == DType::Unknown) return;
    if (type.hasRank()) {
      Dims dims = type.dims();
      for (Dim& dim : dims) dim = dim.isUnknown() ? repr::detail::Editor::freshDim(module_) : dim;
      type = {type.dtype(), std::move(dims)};
    }
    nn::get<Tensor>(value)->setType(std::move(type));
  }

  Type commonTo(const Nodes& values) const {
    Type type = Type::absent();
    for (const NodeRef value : values) widen(type, contentOf(value));
    return type;
  }

  /// `type` with one axis of an unknown size: a new one (1), none (-1), or the one that was there.
  static Type withAxis(const Type& type, std::int64_t axis, int change) {
    const std::int64_t rank = type.hasRank() ? std::ssize(type.dims()) + std::max(change, 0) : 0;
    if (axis < -rank || axis >= rank) return Type(type.dtype());
    Dims dims = type.dims();
    auto at = dims.begin() + (axis < 0 ? axis + rank : axis);
    if (change <= 0) at = dims.erase(at);
    if (change >= 0) dims.insert(at, Dim());
    return {type.dtype(), std::move(dims)};
  }

  void followSequences(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    const std::string& name = data.getName();
    if (name == "If") {
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op)) {
        Nodes given;
        for (const auto& branch : data.getBlocks())
          given.push_back(nn::getInput(branch->terminator(), index));
        if (isSequence(result) && std::ranges::count(given, NodeRef()) == 0)
          set(result, commonTo(given));
        ++index;
      }
      return;
    }
    const NodeRef result = nn::getOutput(op), first = nn::getInput(op, 0);
    if (!result || !(isSequence(result) || (first && isSequence(first)))) return;
    if (name == "SequenceEmpty" || name == "SequenceConstruct" || name == "Identity") {
      set(result, commonTo(nn::getInputs(op)));
    } else if (name == "SequenceInsert") {
      set(result, commonTo({first, nn::getInput(op, 1)}));
    } else if (name == "SequenceAt") {
      set(result, contentOf(first));
    } else if (name == "SplitToSequence") {
      const NodeRef sizes = nn::getInput(op, 1);
      const bool dropsAxis = (!sizes || nn::isAbsent(sizes)) && data.getInt("keepdims") == 0;
      set(result, withAxis(contentOf(first), data.getInt("axis"), dropsAxis ? -1 : 0));
    } else if (name == "ConcatFromSequence") {
      set(result,
          withAxis(contentOf(first), data.getInt("axis"), data.getInt("new_axis") != 0 ? 1 : 0));
    }
  }

  /// Guesses that the state keeps the types that it starts with, and widens those until it does.
  void visitLoop(NodeRef op) {
    // Each level of loops may multiply the guesses.
    constexpr int kDeepestGuess = 8;
    const Block& body = nn::get<NeuralNetOperator>(op)->getBlockNamed("body");
    const Nodes operands = nn::getInputs(op), results = nn::getOutputs(op), given = body.results();
    if (body.depth() > kDeepestGuess ||
        body.parameters().size() != std::max<std::size_t>(operands.size(), 2) ||
        given.size() != results.size() + 1 || results.size() + 2 < operands.size())
      return;
    std::vector<Type> types;
    for (std::size_t index = 2; index < operands.size(); ++index)
      types.push_back(contentOf(operands[index]));
    for (bool again = true; again;) {
      for (std::size_t index = 0; index < types.size(); ++index)
        set(body.parameters()[index + 2], types[index]);
      visit(body, true);
      again = false;
      for (std::size_t index = 0; index < types.size(); ++index)
        again = widen(types[index], contentOf(given[index + 1])) || again;
    }
    tryInferTypes(module_, op);
    for (std::size_t index = 0; index < results.size(); ++index) {
      set(results[index], index < types.size()
                              ? types[index]
                              : withAxis(outline(contentOf(given[index + 1])), 0, 1));
    }
  }

  NNModule& module_;
  std::unordered_map<NodeRef, Type> contents_;
};

}  // namespace

void findRanks(NNModule& module) { RankFinder(module).visit(module.body(), false); }

}  // namespace nom::autodiff
