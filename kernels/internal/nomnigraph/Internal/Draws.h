// The random numbers of one run.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "nomnigraph/Representations/Values.h"

namespace nom::kernels {

class Draws {
 public:
  /// Without a seed, each run draws other numbers.
  explicit Draws(std::optional<std::uint64_t> seed = std::nullopt) : seed_(seed) {}

  /// Each call gives another.
  std::uint64_t nextSeed();
  /// For one call of a random operator. The first call of one with the attribute `seed` gets that,
  /// whatever the run's seed is. Later calls, as in a loop, get others.
  std::uint64_t seedFor(const repr::NeuralNetOperator& op);

 private:
  std::optional<std::uint64_t> seed_;
  std::uint64_t count_ = 0;
  std::unordered_map<const repr::NeuralNetOperator*, std::uint64_t> calls_;
};

}  // namespace nom::kernels
