#include <algorithm>

#include "Clean.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::transforms {
namespace {

using namespace repr;

Folding foldingFor(const OptimizeOptions& options) {
  return options.exact ? Folding::Exact : Folding::ForFile;
}

void simplify(Rewriter& rw, const OptimizeOptions& options, std::size_t stepsWhenClean) {
  while (true) {
    rw.runPass(kSplitSequences, splitSequences);
    rules::applyRules(rw, simplifyingRules(), options.exact);
    rw.runPass(kCollapseShapes, collapseShapes);
    if (rw.steps() == stepsWhenClean) return;
    rw.runPass("clean", [&](Rewriter& /*same*/) { clean(rw, foldingFor(options)); });
    stepsWhenClean = rw.steps();
  }
}

void checkNames(const OptimizeOptions& options, const std::vector<Pass>& passes) {
  std::vector<std::string> names;
  names.reserve(passes.size());
  for (const Pass& pass : passes) names.push_back(pass.name);
  for (const std::string& name : options.passes) {
    if (name == "none" || std::ranges::count(names, name) > 0) continue;
    fail("there is no pass '{}'; there are: none, {}", name, join(names, ", "));
  }
  if (options.skip.empty()) return;
  for (const auto& steps : {options.rules.rules(), builtInSteps()}) {
    for (const rules::StatementInfo& step : steps) names.push_back(step.name);
  }
  for (const std::string& name : options.skip) {
    if (std::ranges::count(names, name) == 0)
      fail("there is no pass or rule '{}' to skip{}", name, didYouMean(name, names));
  }
}

}  // namespace

std::vector<Pass> availablePasses(const OptimizeOptions& options) {
  // Lets "simplify" leave out a clean that would find nothing.
  const auto stepsWhenClean = std::make_shared<std::size_t>(SIZE_MAX);
  std::vector<Pass> passes{
      {"clean", "drop no-ops, fold constants, merge duplicates",
       [&options, stepsWhenClean](Rewriter& rw) {
         clean(rw, foldingFor(options));
         *stepsWhenClean = rw.steps();
       }},
      {"rules", "the user's rules",
       [&options](Rewriter& rw) {
         adoptOperators(rw, options.rules);
         rules::applyRules(rw, options.rules, options.exact);
       }},
  };
  passes.insert(passes.end(), options.extraPasses.begin(), options.extraPasses.end());
  passes.push_back(
      {"simplify", "the built-in rules, cleaning up after them",
       [&options, stepsWhenClean](Rewriter& rw) { simplify(rw, options, *stepsWhenClean); }});
  return passes;
}

std::vector<const rules::RuleSet*> builtInRuleSets() { return {&noOpRules(), &simplifyingRules()}; }

std::vector<rules::StatementInfo> builtInSteps() {
  std::vector<rules::StatementInfo> steps{
      {kDeadCode, "C++", "erases what no output depends on"},
      {kFoldConstants, "C++", "computes what is known ahead, unless that makes the file larger"},
      {kKnownBranches, "C++", "replaces an If whose condition is a constant by its branch"},
      {kCollapseShapes, "C++",
       "computes each size once, and joins reshapes under a constant target"},
      {kSplitSequences, "C++", "makes a Split of a sequence that is read at known positions"},
      {kMergeDuplicates, "C++", "keeps one of equal constants, and of equal operators"},
  };
  for (const rules::RuleSet* set : builtInRuleSets()) {
    std::ranges::copy(set->rules(), std::back_inserter(steps));
  }
  return steps;
}

void optimize(Rewriter& rw, const OptimizeOptions& options) {
  const std::vector<Pass> passes = availablePasses(options);
  checkNames(options, passes);
  if (isScript(rw.module()) && runsAnyPass(options)) {
    fail("optimize: passes do not run on TorchScript; call prepareScript first");
  }
  for (const std::string& name : options.skip) rw.skip(name);
  const auto run = [&](const Pass& pass) {
    rw.runPass(pass.name, pass.run);
    if (options.afterPass) options.afterPass(pass.name);
  };
  if (options.passes.empty()) std::ranges::for_each(passes, run);
  for (const std::string& name : options.passes) {
    if (name != "none") run(*std::ranges::find(passes, name, &Pass::name));
  }
}

Report optimize(NNModule& module, const OptimizeOptions& options) {
  checkNames(options, availablePasses(options));
  Report report = runsAnyPass(options) ? prepareScript(module, options) : Report();
  Rewriter rw(module);
  optimize(rw, options);
  for (const auto& [name, count] : rw.report().counts) report.counts[name] += count;
  return report;
}

}  // namespace nom::transforms
