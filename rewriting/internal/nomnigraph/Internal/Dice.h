// Random choices, shapes and tensors. The choices of one case can be made again with a few changes,
// which finds the neighbours of a case that was hard to find.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "nomnigraph/Representations/TensorData.h"

namespace nom::rules::detail {

/// What the elements of a made-up tensor are like.
struct Texture {
  /// Floats are normal at this scale.
  double scale = 1;
  /// Many are a hint, or near one.
  bool hasEdges = false;
  /// Many are zeros, infinities, NaNs, the ends of a range, or where a format runs out of bits.
  bool isWild = false;
};

class Dice {
 public:
  using Choices = std::vector<std::uint64_t>;

  /// `hints` are numbers that a statement mentions, and are drawn more often than others.
  explicit Dice(std::uint64_t seed, std::vector<double> hints = {})
      : random_(seed), hints_(std::move(hints)) {}

  /// Starts a case, whose choices are noted. With `like`, it makes those but for a few.
  void startCase(Choices like = {});
  const Choices& choices() const { return choices_; }

  /// In [0, end).
  std::size_t below(std::size_t end) { return draw() % end; }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(below(static_cast<std::size_t>(most - least + 1)));
  }
  bool percent(std::size_t chance) { return below(100) < chance; }
  template <typename T>
  T oneOf(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t left = items.size(); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }
  double normal() { return normal_(random_); }
  /// `value`, or a number on one side of it.
  double near(double value);
  /// A hint or its neighbour, half of the time that there are hints.
  double hinted(double fallback);

  /// Of rank and sizes up to `limit`; often with all sizes equal, which suits most operators.
  Shape shape(std::int64_t limit, std::optional<std::size_t> rank);
  /// One that may broadcast with `base`, or multiply with it.
  Shape relative(const Shape& base);
  TensorData tensor(DType dtype, const Shape& shape, const Texture& texture = {});
  TensorData uniform(DType dtype, const Shape& shape);

 private:
  std::uint64_t draw();
  double element(DType dtype, const Texture& texture);

  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::vector<double> hints_;
  Choices choices_;
  /// How many of them have been made; nothing outside a case.
  std::optional<std::size_t> made_;
};

/// Floats are rounded to the type, and integers stop at its limits.
TensorData tensorOf(DType dtype, const Shape& shape, const std::vector<double>& values);

}  // namespace nom::rules::detail
