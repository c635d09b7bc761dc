#include "Clean.h"
#include "RuleFiles.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::transforms {

const rules::RuleSet& noOpRules() {
  static const rules::RuleSet kRules = rules::parseRules(kNoOpsText, "no_ops.rules");
  return kRules;
}

const rules::RuleSet& simplifyingRules() {
  static const rules::RuleSet kRules = [] {
    rules::RuleSet all;
    for (const auto& [name, text] : kSimplifyingFiles) all.parse(text, name);
    addConvolutionRules(all);
    return all;
  }();
  return kRules;
}

const rules::RuleSet& builtInGradients() {
  static const rules::RuleSet kRules = rules::parseRules(kGradientsText, "gradients.rules");
  return kRules;
}

}  // namespace nom::transforms
