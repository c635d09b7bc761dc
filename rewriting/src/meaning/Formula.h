// A function of one tensor, as a short list of steps that is quick to evaluate and to compare.
//
// The axes of that tensor are the frame. Every step has a value at each place of the frame: a
// reduction repeats its result along the axes that it ran over.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::rules::meaning {

/// A bit for each axis of the frame.
using AxisSet = std::uint32_t;

/// What a function cannot do without, however it is spelled.
using Families = unsigned;
inline constexpr Families kExponential = 1, kErrorFunction = 2, kCircular = 4, kRoot = 8,
                          kReduction = 16, kKink = 32, kAnyFunction = 64;
inline constexpr Families kTranscendental = kExponential | kErrorFunction | kCircular;

struct Step {
  enum class Kind : std::uint8_t {
    Input,
    Number,
    Leaf,     // a weight of a region, number `a`
    Unknown,  // a name of a pattern, number `a`
    Extent,   // how many elements `axes` have
    Sum,
    Mean,
    Largest,
    Sqrt,
    Exp,
    Log,
    Softplus,
    Tanh,
    Erf,
    Sin,
    Cos,
    Atan,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Larger,  // the only kink
  };

  bool isReduction() const { return kind >= Kind::Sum && kind <= Kind::Largest; }
  bool readsA() const { return kind >= Kind::Sum; }
  bool readsB() const { return kind >= Kind::Add; }

  Kind kind = Kind::Input;
  std::size_t a = 0, b = 0;
  /// Those that a reduction runs over, or along which a constant has more than one element.
  AxisSet axes = 0;
  double number = 0;
};

struct Formula {
  std::size_t count(Step::Kind kind) const;
  /// The axes of all reductions and extents.
  AxisSet reducedAxes() const;
  /// Whether its values depend on how long those axes are, as a mean's do not.
  bool needsSizes() const { return count(Step::Kind::Sum) + count(Step::Kind::Extent) > 0; }
  Families familiesOf(const Step& step) const;
  /// Whether the result is affine in these unknowns together.
  bool isAffineIn(const std::vector<std::size_t>& unknowns) const;
  /// Whether it multiplies its input by a transcendental function of that. No chain of functions
  /// of one operand does the same.
  bool isGated() const;

  /// Its value on a tensor of one element. NaN if that takes more than numbers.
  double at(double input) const;

  std::vector<Step> steps;
  std::size_t result = 0;
  /// For each axis of the result, the frame's axis that it is, or -1 if its size is 1.
  std::vector<int> layout;
};

using Elements = std::vector<double>;

/// Evaluates one formula, in double precision.
class Machine {
 public:
  /// `shape` is that of the frame, after one axis along which independent samples lie.
  Machine(const Formula& formula, Shape shape);

  /// `given` has the leaves or the unknowns. The result lasts until the next run.
  const Elements& run(const Elements& input, std::span<const Elements> given);
  /// Whether the runs so far have been on both sides of each kink.
  bool hasCrossedEachKink() const;

 private:
  void reduce(const Step& step, Elements& values) const;

  const Formula& formula_;
  Shape shape_;
  std::vector<Elements> values_;
  std::vector<unsigned> sidesSeen_;
};

}  // namespace nom::rules::meaning
