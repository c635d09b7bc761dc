#include <algorithm>

#include "Clean.h"
#include "language/Term.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {
namespace {

using namespace repr;

void lowerOnce(Rewriter& rw) {
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op)) continue;
    rw.refineTypes(op);

    // What cannot run keeps its name, for the refusal.
    if (!nn::getDef(op).body || !whyNotRunnable(op).empty()) continue;
    try {
      rw.apply(op, [&](Edit& edit) { expandComposite(edit, op); });
    } catch (const Error&) {
      continue;  // it fails again, by name, if it ever runs
    }
  }
}

}  // namespace

void expandComposite(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const std::vector<NodeRef> operands = nn::getInputs(op);
  replaceResults(edit, op, data.getDef().body({edit, data, operands, op->getOutDegree()}));
}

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
    rw.runPass(kSplitSequences, splitSequences);
    rw.runPass(kCollapseShapes, collapseShapes);
    rw.runPass("lower", lowerOnce);
    again = rw.steps() != before;
  }
}

}  // namespace nom::transforms
