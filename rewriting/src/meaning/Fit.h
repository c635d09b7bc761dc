// Finds values for the unknowns of a pattern with which it gives what a region does, on probes of
// many magnitudes.
#pragma once

#include <optional>
#include <string>

#include "Formula.h"

namespace nom::rules::meaning {

inline constexpr std::int64_t kAnySize = -1;

struct Question {
  const Formula &region, &pattern;
  /// The frame, with kAnySize for what is not a constant.
  Shape sizes;
  /// For each unknown, whether it is an attribute, and so one number.
  std::vector<bool> isNumber;
  double tolerance = 0;
  /// The elements of the region's leaves. Without them the answer holds for any.
  std::vector<Elements> leaves;
};

/// A leaf of the region, or else a number, or else elements along the fit's axes.
struct Solution {
  std::optional<std::size_t> leaf;
  std::optional<double> number;
  /// Of no use unless the question had the leaves' elements.
  Elements elements;
};

struct Fit {
  bool fits() const { return why.empty(); }

  /// How the two differ.
  std::string why;
  /// On how many probes they agree.
  std::size_t agreed = 0;
  std::vector<Solution> solutions;
  /// Those along which a weight runs.
  AxisSet axes = 0;
};

Fit fit(const Question& question);

}  // namespace nom::rules::meaning
