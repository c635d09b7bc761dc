// Whether two results agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::transforms {

struct Tolerance {
  /// Bit for bit, but any NaN equals any NaN. Otherwise to rounding, wherever `want` is finite.
  bool isExact = false;
  /// Of each element and of the typical one; the default suits the element type.
  std::optional<double> relative;
  /// A difference that is always noise.
  double floor = 0;
};

/// The first difference, as in "element 3 is 0, not 1.5"; nothing if there is none.
std::optional<std::string> firstDifference(const TensorData& got, const TensorData& want,
                                           const Tolerance& tolerance);

/// Whether there are elements and none is finite: then agreeing to rounding says nothing.
bool hasNothingFinite(const TensorData& data);

}  // namespace nom::transforms
