#include <algorithm>

#include "BuiltInRules.h"
#include "Cleaning.h"
#include "Shapes.h"
#include "Structure.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::transforms {
namespace {

using namespace repr;

void simplify(Rewriter& rw, bool exact, const Pass& cleaning, std::size_t stepsWhenClean) {
  while (true) {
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
  return steps;
}

}  // namespace

Pass userRules(const rules::RuleSet& rules, bool exact) {
  return {"rules", "the user's rules", [rules, exact](Rewriter& rw) {
            rules::adoptOperators(rw, rules);
            rules::applyRules(rw, rules, exact);
          }};
}

std::vector<const rules::RuleSet*> builtInRuleSets() { return {&noOpRules(), &simplifyingRules()}; }

Pipeline optimizePipeline(const OptimizeOptions& options) {
  // Lets "simplify" leave out a clean that would find nothing.
  const auto stepsWhenClean = std::make_shared<std::size_t>(SIZE_MAX);
  const Pass cleaning{"clean", "drop no-ops, fold constants, merge duplicates",
                      [exact = options.exact, stepsWhenClean](Rewriter& rw) {
                        clean(rw, exact ? Folding::Exact : Folding::ForFile);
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
