// A small random module in the shape of a pattern.
#pragma once

#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Term.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::rules::detail {

struct SpecimenOptions {
  DType dtype = DType::Float32;
  /// Of ranks and sizes.
  std::int64_t limit = 2;
  int opset = repr::kNewestOpset;
  Texture texture;
  std::optional<std::size_t> rank;
  /// Some sizes are named, and some targets, axes and the like are inputs. The Rewriter then knows
  /// too little to refuse a result of the wrong shape.
  bool isDynamic = false;
  /// If it is set, one axis of the data is this long and the others are 1. All are named.
  std::optional<std::int64_t> length;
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
  /// The numbers and element types that it mentions.
  std::vector<double> numbers;
  std::vector<DType> dtypes;
  /// Those around the ones that its guard compares `opset()` with.
  std::vector<int> opsets;
  /// Those that it compares with, and those that its lists and operators call for.
  std::vector<std::size_t> ranks;
};

Hints hintsIn(const RuleDef& rule);

}  // namespace nom::rules::detail
