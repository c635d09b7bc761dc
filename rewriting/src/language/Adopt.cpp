#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Term.h"

namespace nom::rules {

using namespace repr;

void adoptOperators(Rewriter& rw, const RuleSet& rules) {
  if (rules.registry().operators().empty()) return;
  for (const NodeRef op : rw.opsInOrder()) {
    const NeuralNetOperator* data = rw.has(op) ? nn::get<NeuralNetOperator>(op) : nullptr;
    if (!data || !data->getDef().has(Trait::Unknown | Trait::Contrib) || !data->getBlocks().empty())
      continue;
    // What one of ONNX's means depends on the opset that it was read at, so the reader decides.
    const OpDef* def = rules.registry().find(data->getName());
    if (!def || def->isStandard() || def->has(Trait::Internal | Trait::Contrib)) continue;
    const std::string description = nn::describe(op);
    const bool isAdopted = rw.apply(def->name, op, [&](Edit& edit) {
      edit.replaceResults(
          op, edit.ops(op->getOutDegree(), *def, nn::getInputs(op), data->getAttributes()));
    });
    const auto& refusal = rw.lastRefusal();
    if (isAdopted || !refusal || refusal->cause() == Refusal::Cause::NoChange) continue;
    const auto& statements = Access::definitions(rules);
    const auto statement =
        std::ranges::find(statements, def, [](const auto& each) { return each->def.get(); });
    fail("{} does not fit {}: {}", description,
         statement == statements.end() ? "the operator that is registered"
                                       : "the `op` at " + (*statement)->info.place,
         refusal->what());
  }
}

}  // namespace nom::rules
