#include "nomnigraph/Transformations/Check.h"

#include "nomnigraph/Internal/Check.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Lowering.h"

namespace nom::rules {
namespace {

using namespace repr;
using namespace detail;

Verdict checkOperator(const OpDef& def, const StatementInfo& info, std::size_t cases) {
  RuleDef use{.info = info};
  Term call{.kind = Term::Kind::Operator, .isOpen = true, .def = &def};
  for (const OperandDef& operand : def.operands) {
    call.arguments.push_back(
        {.kind = Term::Kind::Name, .text = operand.name, .slot = use.variables.size()});
    use.variables.push_back({operand.name, SlotKind::Value});
  }
  Term all{.kind = Term::Kind::Bind, .arguments = std::vector<Term>(def.maxResults + 1)};
  all.arguments.front() = std::move(call);
  use.roots.push_back(std::move(all));

  // Each case is compiled, which takes longer than a rule's.
  return checkChange(use, false, (cases + 4) / 5, [](NNModule& module) {
    transforms::loweringPipeline({}, Device::Cpu).run(module);
    return kernels::cpuBackend();
  });
}

}  // namespace

std::vector<Verdict> prove(const RuleSet& rules, std::chrono::duration<double> limit) {
  constexpr std::chrono::hours kLongest(24);
  if (!(limit.count() > 0 && limit <= kLongest))
    fail("prove: the time limit must be over 0, and at most a day");
  return proveRules(rules, limit);
}

std::vector<Verdict> check(const RuleSet& rules, std::size_t cases) {
  if (cases == 0) fail("check: a statement needs at least one case");
  std::vector<Verdict> verdicts;
  for (const auto& definition : Access::definitions(rules))
    verdicts.push_back(checkOperator(*definition->def, definition->info, cases));
  for (const auto& rule : Access::rules(rules)) verdicts.push_back(checkRule(*rule, cases));
  std::ranges::move(checkGradients(rules), std::back_inserter(verdicts));
  return verdicts;
}

}  // namespace nom::rules
