// Whether two computations agree.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "nomnigraph/Internal/Kernel.h"
#include "nomnigraph/Representations/TensorData.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::transforms {

using Values = std::vector<kernels::RunValue>;

struct Tolerance {
  /// Bit for bit, but any NaN equals any NaN. Otherwise to rounding.
  bool isExact = false;
  /// Whether an infinity, or a NaN, of the original has to stay one.
  bool keepsInfinities = false, keepsNans = false;
  /// Of each element and of the typical one; the default suits the element type.
  std::optional<double> relative;
  /// A difference that is always noise.
  double floor = 0;
  /// How large the inputs are. Away from 1, an original that overflows or underflows on its way is
  /// no measure of a finite result.
  double magnitude = 1;
  /// Whether the computation is a whole model, in which one moved step of a quantised tensor moves
  /// others, so that nobody can tell which elements will differ.
  bool isWhole = false;
};

/// The first difference, as in "element 3 is 0, not 1.5"; nothing if there is none. `noise` is what
/// each element may differ by besides.
std::optional<std::string> firstDifference(const TensorData& got, const TensorData& want,
                                           const Tolerance& tolerance,
                                           const std::vector<double>& noise = {});

struct Finding {
  enum class Kind : std::uint8_t {
    Same,
    /// The original has no result that a wrong rewrite would miss.
    Vacuous,
    Differs,
    /// The new results have other shapes, or cannot be computed.
    Misfits,
  };
  Kind kind = Kind::Same;
  std::string detail;
  /// Of the result that differs.
  TensorData want, got;
  /// Some infinity of the original became something else, which the tolerance allowed.
  bool losesInfinity = false;

  bool isFault() const { return kind == Kind::Differs || kind == Kind::Misfits; }
};

using Computation = FunctionRef<Values(const Values&)>;

/// Throws if `before` does. To rounding, a difference is also forgiven where `before` itself moves
/// as far when its inputs move by a few roundings.
Finding compare(const Values& inputs, Computation before, Computation after,
                const Tolerance& tolerance);

/// Moves each float by a few roundings. Whole numbers inside a model may be sizes.
Values jittered(Values values, std::mt19937_64& random, bool keepsWholeNumbers = false);

bool hasInfinity(const TensorData& data);

}  // namespace nom::transforms
