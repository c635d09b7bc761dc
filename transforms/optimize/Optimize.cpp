#include <algorithm>

#include "BuiltInRules.h"
#include "Cleaning.h"
#include "Shapes.h"
#include "Structure.h"
#include "legalize/Lowerings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Script.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::transforms {
namespace {

using namespace repr;

void simplify(Rewriter& rw, bool exact, const Pass& cleaning, std::size_t stepsWhenClean) {
  // A rule and the cleaning might undo each other. Every step is right, so it is safe to stop.
  constexpr int kMostIdleRounds = 32;
  std::size_t fewestNodes = SIZE_MAX;
  for (int idle = 0; idle < kMostIdleRounds; ++idle) {
    if (const std::size_t nodes = rw.module().dataFlow.getNodesCount(); nodes < fewestNodes) {
      fewestNodes = nodes;
      idle = 0;
    }
    splitSequences()(rw);
    rules::applyRules(rw, simplifyingRules(), exact);
    collapseShapes()(rw);
    if (rw.steps() == stepsWhenClean) return;
    cleaning(rw);
    stepsWhenClean = rw.steps();
  }
}

std::vector<Pass> chosen(const std::vector<Pass>& all, const std::vector<std::string>& names) {
  std::vector<Pass> passes;
  for (const std::string& name : names) {
    if (name == "none") continue;
    const auto found = std::ranges::find(all, name, &Pass::name);
    if (found == all.end())
      fail("there is no pass '{}'; there are: none, {}", name, join(all, ", ", &Pass::name));
    passes.push_back(*found);
  }
  return passes;
}

std::vector<rules::StatementInfo> optimizingSteps() {
  std::vector<rules::StatementInfo> steps = cleaningSteps();
  for (const Pass& pass : {collapseShapes(), splitSequences()}) steps.push_back(pass.info());
  std::ranges::copy(simplifyingRules().rules(), std::back_inserter(steps));
  std::ranges::copy(loweringRules().rules(), std::back_inserter(steps));
  return steps;
}

/// A newer opset comes first, so that rules can use it. An older one comes after the user's rules,
/// which are written for the model as it is, and before "simplify" forms what would have to go
/// again.
void addOpset(std::vector<Pass>& passes, int opset) {
  const auto change = [opset](bool lowers) {
    return [=](Rewriter& rw) {
      if (lowers || opset > rw.module().opset) changeOpset(rw, opset);
    };
  };
  passes.insert(std::ranges::find(passes, "simplify", &Pass::name),
                {"lower_opset", "lower the opset, if that is asked for", change(true), true});
  passes.insert(passes.begin(),
                {"opset", "raise the opset, if that is asked for", change(false), true});
}

/// Simplifying may form what the target has from what it lacks, and tidies up after the lowering.
void addTarget(std::vector<Pass>& passes, const rules::RuleSet& target, bool exact) {
  const Pass fit{"target", "rewrite what the target does not accept",
                 [target](Rewriter& rw) { fitToTarget(rw, target); }, true};
  const auto simplify = std::ranges::find(passes, "simplify", &Pass::name);
  if (simplify != passes.end()) {
    Pass own = userRules(target, exact);
    own.name = "target_rules";
    own.summary = "the rules in the target's file";
    const Pass within = *simplify = keptWithin(*simplify, target);
    passes.insert(simplify, own);
    passes.insert(passes.end(), {fit, within});
  }
  passes.push_back(fit);
}

}  // namespace

Pass userRules(const rules::RuleSet& rules, bool exact) {
  return {"rules", "the user's rules", [rules, exact](Rewriter& rw) {
            rules::adoptOperators(rw, rules);
            rules::applyRules(rw, rules, exact);
          }};
}

std::vector<const rules::RuleSet*> builtInRuleSets() {
  return {&noOpRules(), &simplifyingRules(), &loweringRules()};
}

Pipeline optimizePipeline(const OptimizeOptions& options) {
  // Lets "simplify" leave out a clean that would find nothing.
  const auto stepsWhenClean = std::make_shared<std::size_t>(SIZE_MAX);
  const Pass cleaning{
      "clean", "drop no-ops, fold constants, merge duplicates",
      [exact = options.exact, limit = options.foldLimit, stepsWhenClean](Rewriter& rw) {
        clean(rw, exact ? Folding::Exact : Folding::ForFile, limit);
        *stepsWhenClean = rw.steps();
      }};
  Pipeline pipeline{.passes = {cleaning, userRules(options.rules, options.exact)},
                    .rules = options.rules,
                    .builtInSteps = optimizingSteps,
                    .isExact = options.exact,
                    .afterPass = options.afterPass};
  std::ranges::copy(options.extraPasses, std::back_inserter(pipeline.passes));
  pipeline.passes.push_back({"simplify", "the built-in rules, cleaning up after them",
                             [exact = options.exact, cleaning, stepsWhenClean](Rewriter& rw) {
                               simplify(rw, exact, cleaning, *stepsWhenClean);
                               *stepsWhenClean = SIZE_MAX;
                             }});
  for (const std::string& name : options.skip) pipeline.leaveOut(name);
  if (!options.passes.empty()) pipeline.passes = chosen(pipeline.passes, options.passes);
  if (options.opset != 0) addOpset(pipeline.passes, options.opset);
  if (options.target) addTarget(pipeline.passes, *options.target, options.exact);
  return pipeline;
}

void optimize(Rewriter& rw, const OptimizeOptions& options) {
  const Pipeline pipeline = optimizePipeline(options);
  if (isScript(rw.module()) && !pipeline.passes.empty())
    fail("optimize: passes do not run on TorchScript; call prepareScript first");
  pipeline.run(rw);
}

Report optimize(NNModule& module, const OptimizeOptions& options) {
  const Pipeline pipeline = optimizePipeline(options);
  Report report = pipeline.passes.empty() ? Report() : prepareScript(module, options);
  for (const auto& [name, count] : pipeline.run(module).counts) report.counts[name] += count;
  return report;
}

}  // namespace nom::transforms
