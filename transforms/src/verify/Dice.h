// Random shapes, attributes and tensors, of the kinds that operators accept.
#pragma once

#include <optional>
#include <random>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::rules::detail {

class Dice {
 public:
  /// `hints` are numbers that a guard mentions, and are drawn more often than others.
  Dice(std::uint64_t seed, std::vector<double> hints) : random_(seed), hints_(std::move(hints)) {}

  /// In [0, end).
  std::size_t below(std::size_t end) { return random_() % end; }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(below(static_cast<std::size_t>(most - least + 1)));
  }
  bool percent(std::size_t chance) { return below(100) < chance; }
  template <typename T>
  T oneOf(const std::vector<T>& items) {
    return items[below(items.size())];
  }

  /// Of rank and sizes up to `limit`; often with all sizes equal, which suits most operators.
  Shape shape(std::int64_t limit, std::optional<std::size_t> rank);
  /// One that may broadcast with `base`, or multiply with it.
  Shape relative(const Shape& base);
  /// For an operator whose first operand has the shape `subject`.
  repr::AttributeValue attribute(repr::AttributeKind kind, const repr::AttributeValue& fallback,
                                 const Shape& subject);
  /// Floats are normal at `scale`, and with `isWild` also zeros, infinities, NaNs and extremes.
  TensorData tensor(DType dtype, const Shape& shape, double scale, bool isWild);
  TensorData uniform(DType dtype, const Shape& shape);

 private:
  repr::Ints axes(std::size_t rank);
  repr::Ints integers(const Shape& subject);
  double hinted(double fallback);

  std::mt19937_64 random_;
  std::vector<double> hints_;
  /// The last that `shape` gave.
  Shape base_;
};

/// Floats are rounded to the type, and integers stop at its limits.
TensorData tensorOf(DType dtype, const Shape& shape, const std::vector<double>& values);

}  // namespace nom::rules::detail
