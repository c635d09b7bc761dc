// Holds a step's backward code to finite differences of its forward operators.
//
// The test is made in float64 where the operators take it, near the values that reach them: those
// are moved a little, since real values sit on kinks and ties.
#pragma once

#include <optional>

#include "Compare.h"
#include "Excerpt.h"

namespace nom::transforms {

class Slopes {
 public:
  Slopes(const repr::Step& step, const rules::RuleSet& rules);

  /// The forward values that a test starts from.
  const Nodes& inputs() const { return inputs_; }
  /// Why there can be no test, or "".
  const std::string& obstacle() const { return own_->both.obstacle(); }
  /// Vacuous if the values show nothing.
  Finding test(const Values& inputs, std::uint64_t seed, Effort& effort) const;

 private:
  struct Code {
    /// The second also takes the cotangents, and gives the gradients.
    Excerpt forward, both;
  };
  class Test;

  Nodes inputs_;
  /// For each gradient, the input that it belongs to; and a description of each input.
  std::vector<std::size_t> owners_;
  std::vector<std::string> names_;
  /// For each result, the first that has the same cotangent.
  std::vector<std::size_t> firstAlike_;
  /// The input whose elements must differ for the results to be defined.
  std::optional<std::size_t> distinct_;
  std::optional<Code> wide_, own_;
};

}  // namespace nom::transforms
