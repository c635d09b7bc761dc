// Tests statements numerically, on shapes, attributes and values that are made up to fit them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "nomnigraph/Transformations/Verdict.h"

namespace nom::rules {

/// One verdict for each statement, the same in every run. A plain rule must keep every bit, also
/// of zeros, infinities and NaNs. An `approx` rule must agree to rounding where the original is
/// finite. An `op` must give the same results fused as it does step by step. A `grad` must
/// agree with finite differences in float64.
/// A rule is tried on up to `cases` cases.
std::vector<Verdict> check(const RuleSet& rules, std::size_t cases = 3000);
/// One verdict for each `rule`, from the solver Z3: Proved, with the bounds; Failed, with a
/// counter-example that has been run; or Untested, with why it was neither. `limit` is for each.
/// A proof over the reals does not see rounding, so `check` has its use beside it. Throws if there
/// is no Z3.
std::vector<Verdict> prove(const RuleSet& rules,
                           std::chrono::duration<double> limit = std::chrono::seconds(30));
/// The `grad` statements alone, each on about this many made-up cases.
std::vector<Verdict> checkGradients(const RuleSet& rules, std::size_t cases = 60);

}  // namespace nom::rules
