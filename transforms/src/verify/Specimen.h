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

/// The numbers in a rule's guard.
std::vector<double> hintsIn(const RuleDef& rule);

}  // namespace nom::rules::detail
