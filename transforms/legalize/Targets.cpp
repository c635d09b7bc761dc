#include "nomnigraph/Transformations/Targets.h"

#include <algorithm>
#include <cctype>

#include "Lowerings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Single.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

using namespace repr;

std::string ruleToComplete(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  std::string name(data.getDef().shortName());
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  std::vector<std::string> arguments;
  for (const NodeRef operand : nn::getInputs(op))
    arguments.push_back(nn::isAbsent(operand) ? "None" : fmt::format("x{}", arguments.size() + 1));
  if (!data.getAttributes().empty()) arguments.emplace_back("**a");
  return fmt::format("approx rule lower_{}: {}({}) => ...", name, data.getName(),
                     join(arguments, ", "));
}

}  // namespace

void fitToTarget(Rewriter& rw, const rules::RuleSet& target) {
  if (rules::Access::allowances(target).empty()) fail("the target has no `allow` statement");
  const std::vector<Leftover> left = fitTo(
      rw, 0, [&](NodeRef op) { return rules::detail::whyNotAllowed(target, rw.module(), op); },
      [&] { rules::applyRules(rw, target); });
  if (left.empty()) return;
  const auto isPlain = [](const Leftover& each) { return nn::getDef(each.op).blocks.empty(); };
  const auto example = std::ranges::find_if(left, isPlain);
  fail("the model does not fit the target:\n{}{}", listOf(left),
       example == left.end()
           ? ""
           : "\nAllow each, or complete a rule like this one in the target's file:\n  " +
                 ruleToComplete(example->op));
}

Pass keptWithin(Pass pass, const rules::RuleSet& target) {
  pass.run = [run = pass.run, target](Rewriter& rw) {
    // What reads constants alone is folded before long.
    const Rewriter::Veto veto(rw, [&](NodeRef op) {
      const std::string why = rules::detail::whyNotAllowed(target, rw.module(), op);
      return why.empty() || readsConstantsAlone(op)
                 ? ""
                 : fmt::format("the target lacks {}: {}", nn::getName(op), why);
    });
    run(rw);
  };
  return pass;
}

}  // namespace nom::transforms
