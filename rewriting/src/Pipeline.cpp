#include "nomnigraph/Transformations/Pipeline.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

auto placeOfPass(std::vector<Pass>& passes, std::string_view name) {
  const auto found = std::ranges::find(passes, name, &Pass::name);
  if (found == passes.end())
    fail("there is no pass '{}'; there are: {}", name, join(passes, ", ", &Pass::name));
  return found;
}

}  // namespace

void Pipeline::insertBefore(std::string_view name, Pass pass) {
  passes.insert(placeOfPass(passes, name), std::move(pass));
}

void Pipeline::insertAfter(std::string_view name, Pass pass) {
  passes.insert(placeOfPass(passes, name) + 1, std::move(pass));
}

void Pipeline::leaveOut(const std::string& name) {
  std::vector<std::string> names;
  for (const Pass& pass : passes) {
    if (pass.name == name && pass.isRequired)
      fail("the pass '{}' cannot be left out, as those after it rely on it", name);
    names.push_back(pass.name);
  }
  for (const auto& steps : {rules.rules(), rules.gradients(), builtInSteps()}) {
    for (const rules::StatementInfo& step : steps) names.push_back(step.name);
  }
  if (std::ranges::count(names, name) == 0)
    fail("there is no pass or rule '{}' to skip{}", name, didYouMean(name, names));
  skipped.push_back(name);
}

void Pipeline::run(repr::Rewriter& rw) const {
  for (const std::string& name : skipped) rw.skip(name);
  for (const Pass& pass : passes) {
    pass(rw);
    if (afterPass) afterPass(pass.name);
  }
}

repr::Report Pipeline::run(repr::NNModule& module) const {
  repr::Rewriter rw(module);
  run(rw);
  return rw.report();
}

}  // namespace nom::transforms
