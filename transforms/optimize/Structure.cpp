#include <algorithm>

#include "Structure.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

void takeBranch(Edit& edit, NodeRef op) {
  const TensorData* condition = nn::getConstant(nn::getInput(op, 0));
  if (!condition || condition->size() != 1 || condition->dtype() != DType::Bool) return;
  const Block& taken = nn::get<NeuralNetOperator>(op)->getBlockNamed(
      condition->intAt(0) != 0 ? "then_branch" : "else_branch");
  if (!taken.parameters().empty()) return;
  edit.replaceResults(op, Cloner().cloneOperators(edit, taken));
}

constexpr const char *kBranching = "known_branches", *kSplitting = "split_sequences";

bool applyAt(Rewriter& rw, const char* name, NodeRef op, void (*build)(Edit&, NodeRef)) {
  return rw.apply(name, op, [&](Edit& edit) {
    try {
      build(edit, op);
    } catch (const Error& error) {
      // It is wrong as it stands, but may never run.
      throw Refusal(Refusal::Cause::Type, error.what());
    }
  });
}

void applyToEach(Rewriter& rw, const char* name, const OpDef& def, void (*build)(Edit&, NodeRef)) {
  for (const NodeRef op : rw.opsInOrder()) {
    if (rw.has(op) && nn::isOperator(op, def)) applyAt(rw, name, op, build);
  }
}

}  // namespace

void splitInPlace(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const NodeRef whole = nn::getInput(op, 0), split = nn::getInput(op, 1),
                sequence = nn::getOutput(op);
  const bool hasSplit = split && !nn::isAbsent(split);
  const Type& type = nn::getType(whole);
  if (!type.hasRank() || (hasSplit ? !nn::getConstant(split) : data.getInt("keepdims") == 0))
    return;
  const std::optional<std::int64_t> size =
      type.dims()[wrapAxis(data.getInt("axis"), type.rank())].constant();
  constexpr std::int64_t kLongestAxis = 1 << 20;
  if (!size || *size > kLongestAxis) return;

  const Ints sizes = sequenceParts(*size, hasSplit ? nn::getConstant(split) : nullptr);
  const std::vector<NodeRef> users = nn::getConsumers(sequence);
  const auto isReadAhead = [&](NodeRef user) {
    const TensorData* position =
        nn::getName(user) == "SequenceAt" ? nn::getConstant(nn::getInput(user, 1)) : nullptr;
    return position && position->size() == 1;
  };
  constexpr std::size_t kMostParts = 64;
  if (sizes.size() > kMostParts || users.size() != sequence->getOutDegree() ||
      !std::ranges::all_of(users, isReadAhead))
    return;
  const std::vector<NodeRef> parts =
      edit.ops(sizes.size(), operatorNamed("Split"), std::vector<NodeRef>{whole, edit.ints(sizes)},
               {{"axis", data.getInt("axis")}});
  for (const NodeRef user : users) {
    edit.replace(nn::getOutput(user),
                 parts[wrapAxis(nn::getConstant(nn::getInput(user, 1))->intAt(0), parts.size())]);
  }
}

bool takeKnownBranch(Rewriter& rw, NodeRef op) {
  static const OpDef& kIf = operatorNamed("If");
  if (!nn::isOperator(op, kIf) || !nn::getConstant(nn::getInput(op, 0))) return false;
  // The copies start with the types of their originals.
  for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks()) {
    for (const NodeRef inner : block->operators()) rw.refineTypes(inner);
  }
  return applyAt(rw, kBranching, op, takeBranch);
}

Pass takeKnownBranches() {
  return {kBranching, "replaces an If whose condition is a constant by its branch",
          [](Rewriter& rw) { applyToEach(rw, kBranching, operatorNamed("If"), takeBranch); }};
}

Pass splitSequences() {
  return {kSplitting, "makes a Split of a sequence that is read at known positions",
          [](Rewriter& rw) {
            applyToEach(rw, kSplitting, operatorNamed("SplitToSequence"), splitInPlace);
          }};
}

}  // namespace nom::transforms
