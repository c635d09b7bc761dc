#include <algorithm>

#include "Clean.h"
#include "language/Term.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {
namespace {

using namespace repr;

void replaceResults(Edit& edit, NodeRef op, const std::vector<NodeRef>& results) {
  if (results.size() < op->getOutDegree()) return;
  for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
    edit.replace(result, results[index++]);
}

void expand(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const std::vector<NodeRef> operands = nn::getInputs(op);
  replaceResults(edit, op, data.getDef().body({edit, data, operands, op->getOutDegree()}));
}

/// A sequence of known parts that is only read at known positions is a Split, which fuses.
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

void lowerOnce(Rewriter& rw) {
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op)) continue;
    rw.refineTypes(op);
    const bool isSplit = nn::isOperator(op, operatorNamed("SplitToSequence"));
    // What cannot run keeps its name, for the refusal.
    if ((!isSplit && !nn::getDef(op).body) || !whyNotRunnable(op).empty()) continue;
    try {
      rw.apply(op, [&](Edit& edit) { (isSplit ? splitInPlace : expand)(edit, op); });
    } catch (
        const Error&) {  // NOLINT(bugprone-empty-catch): it fails again, by name, if it ever runs
    }
  }
}

}  // namespace

void adoptOperators(Rewriter& rw, const rules::RuleSet& rules) {
  const auto& definitions = rules::Access::definitions(rules);
  if (definitions.empty()) return;
  for (const NodeRef op : rw.opsInOrder()) {
    const NeuralNetOperator* data = rw.has(op) ? nn::get<NeuralNetOperator>(op) : nullptr;
    if (!data || !data->getDef().has(Trait::Unknown) || !data->getBlocks().empty()) continue;
    const auto found = std::ranges::find(definitions, data->getName(),
                                         [](const auto& each) { return each->def->name; });
    if (found == definitions.end()) continue;
    const std::string description = nn::describe(op);
    const bool isAdopted = rw.apply((*found)->def->name, op, [&](Edit& edit) {
      replaceResults(
          edit, op,
          edit.ops(op->getOutDegree(), *(*found)->def, nn::getInputs(op), data->getAttributes()));
    });
    if (const auto& refusal = rw.lastRefusal();
        !isAdopted && refusal && refusal->cause() != Refusal::Cause::NoChange) {
      throw Error(description + " does not fit the `op` at " + (*found)->info.place + ": " +
                  refusal->what());
    }
  }
}

void lower(Rewriter& rw) {
  for (bool again = true; again;) {
    clean(rw, Folding::ForRun);
    const std::size_t before = rw.steps();
    rw.runPass("lower", lowerOnce);
    again = rw.steps() != before;
  }
}

}  // namespace nom::transforms
