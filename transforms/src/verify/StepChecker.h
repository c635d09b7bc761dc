// Checks each rewrite on its own, for a model that cannot be run as a whole.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "Compare.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {

/// Runs the operators around a step, old and new, on made-up values. Throws RulesAtFault at the
/// first step that changes a result.
class StepChecker final : public repr::Listener {
 public:
  /// With `onlyInBlocks`, it leaves out the steps that replace values of the main graph alone.
  StepChecker(const Tolerance& tolerance, bool onlyInBlocks)
      : tolerance_(tolerance), onlyInBlocks_(onlyInBlocks) {}

  void before(const repr::Step& step) override;

  std::size_t verifiedSteps() const { return verified_; }
  std::vector<std::string> unverified() const;

 private:
  Tolerance tolerance_;
  bool onlyInBlocks_;
  std::size_t verified_ = 0;
  /// How often, by the step's name and the reason.
  std::map<std::pair<std::string, std::string>, std::size_t> unverified_;
};

/// Why running an operator twice would not give comparable results, or "".
std::string whyNotRepeatable(repr::NodeRef op);
/// "at Relu (result 'y')", or "" for a step that replaces no operator's result.
std::string placeOf(const repr::Step& step);

}  // namespace nom::transforms
