#include "nomnigraph/Transformations/Check.h"

#include <algorithm>
#include <array>

#include "Inputs.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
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

class Check final : public Command {
 public:
  Description describe() override {
    return {"check",
            "Test the statements of a rules file on made-up values",
            "  nom check my.rules\n  nom check operators.rules uses_them.rules --json\n  nom check "
            "my.rules --prove",
            {{"FILE", &files_, "", "Rules files; later ones may use the operators of earlier ones"},
             {"--allow-unchecked", &allowsUnchecked_, "",
              "A statement that is untested does not fail the command"},
             {"--prove", &proves_, "", "Also try to prove each rule, with Z3"},
             {"--time-limit",
              &seconds_,
              "SECONDS",
              "How long one proof may take; the default is 30",
              {},
              1}}};
  }

  void run(Console& console) override {
    const rules::RuleSet rules = readRules(files_, console);
    if (files_.empty() && rules.rules().empty() && rules.gradients().empty())
      throw UsageError("name a rules file: nom check FILE");
    if (proves_) console.progress.show("proving");
    const std::vector<rules::Verdict> proofs =
        proves_ ? rules::prove(rules, std::chrono::seconds(seconds_))
                : std::vector<rules::Verdict>();
    console.progress.show("checking");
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
      console.printVerdict(
          kColours[index], fmt::format("{:<9}", kOutcomes[index]),
          fmt::format(" {} ({}): {}", statement.name, statement.place,
                      isFailure ? "a counter-example\n" + indented(detail, 12) : detail));
    }
    for (std::size_t index = 0; index < names.size(); ++index)
      console.json.set(kOutcomes[index], names[index]);
    console.json.set("details", details);
    const auto& [passed, failed, untested, proved] = names;
    console.print("{} passed{}, {} failed, {} untested", passed.size(),
                  proves_ ? fmt::format(" ({} proved)", proved.size()) : "", failed.size(),
                  untested.size());
    if (!failed.empty()) fail("these change results: {}", join(failed, ", "));
    if (!untested.empty() && !allowsUnchecked_)
      fail("these could not be tested: {}; --allow-unchecked accepts that", join(untested, ", "));
    if (passed.empty() && !allowsUnchecked_)
      fail("there is no statement to test in {}", join(files_, ", "));
  }

 private:
  std::vector<std::string> files_;
  bool allowsUnchecked_ = false, proves_ = false;
  int seconds_ = 30;
};

}  // namespace

std::unique_ptr<Command> checkCommand() { return std::make_unique<Check>(); }

}  // namespace nom::cli
