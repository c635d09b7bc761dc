#include "nomnigraph/Internal/Lowering.h"

#include "Dense.h"
#include "Fuse.h"
#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Legalize.h"
#include "nomnigraph/Transformations/Passes.h"
#include "optimize/Cleaning.h"
#include "optimize/Convolutions.h"
#include "optimize/Shapes.h"
#include "optimize/Structure.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// What is left is refused when the module is scheduled. But a composite whose body depends on a
/// rank that is not known stays too, and is expanded as it runs.
Target targetOf(Device device) {
  return {
      .name = device == Device::Cpu ? "the CPU" : "CUDA",
      .objection =
          [=](NodeRef op) { return hasKernel(nn::getDef(op), device) ? "" : "it has no kernel"; },
      // What cannot run keeps its name, for the refusal.
      .mayExpand = [=](NodeRef op) { return whyNotRunnable(op, device).empty(); },
      .prepare =
          [](Rewriter& rw) {
            clean(rw, Folding::ForRun);
            const std::size_t before = rw.steps();
            splitSequences()(rw);
            collapseShapes()(rw);
            return rw.steps() != before;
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
  for (const Pass& pass :
       {splitSequences(), collapseShapes(), moveChannelsLast(), absorbNeighbours()})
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
       [device](Rewriter& rw) { tryToLegalize(rw, targetOf(device)); }},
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
