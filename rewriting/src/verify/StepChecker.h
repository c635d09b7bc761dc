// Notes each rewrite as it is made, and later tests it on the values that reach it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "Ledger.h"
#include "Slopes.h"
#include "nomnigraph/Representations/Rewriter.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

class StepChecker {
 public:
  StepChecker(Ledger& ledger, const Pipeline& pipeline);

  void note(const repr::Step& step);
  /// The single numbers that the rewrites were about.
  std::vector<double> constants() const { return {constants_.begin(), constants_.end()}; }

  /// Tests the rewrite that asked for this reading.
  void test(const Ledger::Reading& reading, const Trial& trial, Effort& effort);
  /// Throws RulesAtFault for the first rewrite that has changed a result so far.
  void blame() const;

  /// Whether a rewrite turned an overflow into something else, as an approx one may.
  bool losesInfinity() const { return losesInfinity_; }
  std::size_t verifiedSteps() const;
  std::vector<std::string> unverified() const;

 private:
  struct Case {
    std::string name, place;
    /// Among all steps, from 1.
    std::size_t number = 0;
    /// What computes the old values and the new ones, from the same inputs.
    std::optional<Excerpt> before, after;
    /// In their place, for a step that adds backward code.
    std::optional<Slopes> slopes;
    bool isEmpty = false, isAboutSizes = false, isVerified = false;
    /// What stood in the way, and what was found wrong.
    std::string obstacle, fault;
  };

  void test(Case& each, const Ledger::Reading& reading, const Trial& trial, Effort& effort);
  void noteConstants(const Excerpt& excerpt);

  Ledger& ledger_;
  bool isExact_;
  /// The rules that promise every bit.
  std::set<std::string, std::less<>> plainRules_;
  std::vector<Case> cases_;
  /// By probe.
  std::map<std::size_t, std::size_t> probed_;
  std::set<double> constants_;
  std::size_t steps_ = 0;
  bool losesInfinity_ = false;
};

/// " at Relu (result 'y')", or "" for a step that replaces no operator's result.
std::string placeOf(const repr::Step& step);

}  // namespace nom::transforms
