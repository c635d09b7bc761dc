// A small random module in the shape of a pattern.
#pragma once

#include "Dice.h"
#include "language/Term.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::rules::detail {

struct SpecimenOptions {
  DType dtype = DType::Float32;
  /// Of ranks and sizes.
  std::int64_t limit = 2;
  double scale = 1;
  bool isWild = false;
  std::optional<std::size_t> rank;
};

struct Specimen {
  /// Its outputs are the pattern's roots.
  repr::NNModule module{repr::kNewestOpset};
  Feeds feeds;
  /// What each name of the pattern got, as in "x = f32[2] [1, -0]".
  std::vector<std::string> facts;
};

/// It is a guess: this throws if the operators refuse it, and the rule may still not match it.
Specimen makeSpecimen(const RuleDef& rule, const SpecimenOptions& options, Dice& dice);

/// What a rule says of the cases that it is for.
struct Hints {
  /// The numbers and element types in its guard.
  std::vector<double> numbers;
  std::vector<DType> dtypes;
  /// Those that it compares with, and the lengths of its permutations.
  std::vector<std::size_t> ranks;
};

Hints hintsIn(const RuleDef& rule);

}  // namespace nom::rules::detail
