// Tests statements numerically, on shapes, attributes and values that are made up to fit them.
#pragma once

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
/// The `grad` statements alone, each on about this many made-up cases.
std::vector<Verdict> checkGradients(const RuleSet& rules, std::size_t cases = 60);

}  // namespace nom::rules
