#include "Inputs.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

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
    const auto [passed, failed, untested] = tasks::check(
        console, rules, proves_ ? std::optional(std::chrono::seconds(seconds_)) : std::nullopt);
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
