#include "nomnigraph/Transformations/Check.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {
namespace {

using Outcome = rules::Verdict::Outcome;

/// A test sees the rounding that a proof over the reals does not, so its counter-example stands.
rules::Verdict withProof(rules::Verdict tested, const std::vector<rules::Verdict>& proofs) {
  const auto proof =
      std::ranges::find(proofs, tested.statement.source,
                        [](const rules::Verdict& each) { return each.statement.source; });
  if (proof == proofs.end() || tested.outcome == Outcome::Failed) return tested;
  if (proof->outcome != Outcome::Untested) return *proof;
  tested.detail += "; not proved, as " + proof->detail;
  return tested;
}

}  // namespace

Checked check(Account& account, const rules::RuleSet& rules,
              std::optional<std::chrono::duration<double>> proofLimit) {
  if (proofLimit) account.doing("proving");
  const std::vector<rules::Verdict> proofs =
      proofLimit ? rules::prove(rules, *proofLimit) : std::vector<rules::Verdict>();
  account.doing("checking");
  static constexpr std::array kOutcomes{"passed", "failed", "untested", "proved"};
  static constexpr std::array kColours{Colour::Green, Colour::Red, Colour::Yellow, Colour::Green};
  std::array<std::vector<std::string>, kOutcomes.size()> names;
  Json details;
  for (const rules::Verdict& tested : rules::check(rules)) {
    const auto [statement, outcome, detail] = withProof(tested, proofs);
    const auto index = static_cast<std::size_t>(outcome);
    names[index].push_back(statement.name);
    if (outcome == Outcome::Proved) names.front().push_back(statement.name);
    details.set(statement.name, detail);
    const bool isFailure = outcome == rules::Verdict::Outcome::Failed;
    account.printVerdict(
        kColours[index], fmt::format("{:<9}", kOutcomes[index]),
        fmt::format(" {} ({}): {}", statement.name, statement.place,
                    isFailure ? "a counter-example\n" + indented(detail, 12) : detail));
  }
  for (std::size_t index = 0; index < names.size(); ++index)
    account.json.set(kOutcomes[index], names[index]);
  account.json.set("details", details);
  const auto& [passed, failed, untested, proved] = names;
  account.print("{} passed{}, {} failed, {} untested", passed.size(),
                proofLimit ? fmt::format(" ({} proved)", proved.size()) : "", failed.size(),
                untested.size());
  return {passed, failed, untested};
}

}  // namespace nom::tasks
