#include "nomnigraph/Internal/Lowering.h"

#include <unordered_map>
#include "Dense.h"
#include "Fuse.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/Registry.h"
#include "nomnigraph/Transformations/Legalize.h"
#include "nomnigraph/Transformations/Passes.h"
#include "optimize/BuiltInRules.h"
#include "optimize/Cleaning.h"
#include "optimize/Shapes.h"
#include "optimize/Structure.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// An operator that gives back its first operand once the meta function of `def` has accepted them
/// all. It goes by the same name, so that its errors are those of the model's node.
const OpDef& checkerFor(const OpDef& def) {
  static const auto kCheckers = [] {
    std::unordered_map<const OpDef*, std::shared_ptr<const OpDef>> all;
    for (const auto& each : Registry::standard().operators()) {
      if (!each->has(Trait::ChecksValues)) continue;
      all[each.get()] = defineOperator({.name = each->name,
                                        .since = each->since,
                                        .until = each->until,
                                        .operands = each->operands,
                                        .attributes = each->attributes,
                                        .types = each->types,
                                        .traits = Trait::ChecksValues | Trait::Internal,
                                        .meta = [](const MetaCall& call) {
                                          const OpDef& own = call.op.getDef();
                                          findOperator(own.name, own.since)->meta(call);
                                          return call.type(0);
                                        }});
    }
    return all;
  }();
  return *kCheckers.at(&def);
}

bool isKeptWhole(NodeRef op, Device device) {
  return hasKernel(nn::getDef(op), device) || kernels::hasAttentionStep(op) ||
         (device == Device::Cpu && (kernels::hasRecurrenceStep(op) || kernels::hasNibbleStep(op)));
}

/// Replaces a composite by its body, in which each operator has the node's name for its errors.
void expandToRun(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  std::vector<NodeRef> operands = nn::getInputs(op);
  if (def.has(Trait::ChecksValues) && def.self.expired())
    operands[0] = edit.op(checkerFor(def), operands, data.getAttributes());
  edit.replaceResults(op, def.body({edit, data, operands, op->getOutDegree()}));
  const std::string& label =
      data.getLabel().empty() ? nn::getName(nn::getOutput(op)) : data.getLabel();
  for (const NodeRef node : edit.created()) {
    if (nn::is<NeuralNetOperator>(node) && nn::get<NeuralNetOperator>(node)->getLabel().empty())
      nn::get<NeuralNetOperator>(node)->setLabel(label);
  }
}

/// What is left is refused when the module is scheduled. But a composite whose body depends on a
/// rank that is not known stays too, and is expanded as it runs.
Target targetOf(Device device, bool join) {
  return {
      .name = device == Device::Cpu ? "the CPU" : "CUDA",
      .objection = [=](NodeRef op) { return isKeptWhole(op, device) ? "" : "it has no kernel"; },
      // What cannot run keeps its name, for the refusal.
      .lowerings = {{"lower",
                     [=](Edit& edit, NodeRef op) {
                       if (nn::getDef(op).body && whyNotRunnable(op, device).empty())
                         expandToRun(edit, op);
                     }}},
      .mayExpand = [](NodeRef /*op*/) { return false; },
      .prepare =
          [join](Rewriter& rw) {
            // Attention has to be found before its Softmax is lowered, and by the sizes at their
            // simplest.
            for (int round = 0; round < 6; ++round) {
              clean(rw, Folding::ForRun);
              const std::size_t before = rw.steps();
              splitSequences()(rw);
              collapseShapes()(rw);
              if (join && rw.steps() == before) formAttention()(rw);
              if (rw.steps() == before) return false;
            }
            return true;
          },
      .judgesTypes = true};
}

void formDenseKernels(Rewriter& rw, bool join) {
  const std::size_t before = rw.steps();
  if (join) rules::applyRules(rw, paddingRule());
  moveChannelsLast()(rw);
  if (rw.steps() != before) {
    eraseDeadOps(rw);
    foldConstants(Folding::ForRun)(rw);
  }
  if (join) absorbNeighbours()(rw);
}

std::vector<rules::StatementInfo> loweringSteps() {
  std::vector<rules::StatementInfo> steps = cleaningSteps();
  for (const Pass& pass : {splitSequences(), collapseShapes(), formAttention(), moveChannelsLast(),
                           absorbNeighbours()})
    steps.push_back(pass.info());
  for (const auto& more : {paddingRule().rules(), respellingSteps()})
    steps.insert(steps.end(), more.begin(), more.end());
  return steps;
}

}  // namespace

Pipeline loweringPipeline(const rules::RuleSet& rules, Device device, bool join) {
  Pipeline pipeline{.rules = rules, .builtInSteps = loweringSteps};
  pipeline.passes = {
      {"open", "allow every operator and type, as the result is run and not written",
       [](Rewriter& rw) {
         rw.setOpset(kNewestOpset);
         rw.allowAnyType();
       },
       true},
      userRules(rules),
      {"lower", "replace what has no kernel by its body, and compute what is known ahead",
       [=](Rewriter& rw) { tryToLegalize(rw, targetOf(device, join)); }},
      {"fuse", "gather pointwise operators and reductions in groups that run as one kernel",
       [join](Rewriter& rw) { fuse(rw, join); }},
  };
  if (device == Device::Cpu) {
    pipeline.insertAfter("lower", {"dense", "give products, convolutions and pools their CPU forms",
                                   [join](Rewriter& rw) { formDenseKernels(rw, join); }});
  }
  return pipeline;
}

}  // namespace nom::transforms
