// The sets of inputs that a verification runs on.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::transforms {

/// A shape for each input of a module.
using Shapes = std::vector<Shape>;

/// How made-up elements are drawn. Indices always stay inside their table.
struct Spread {
  /// Floats are normal at this scale.
  double magnitude = 1;
  /// Integers are up to this far from 0, or else 0 or 1.
  std::int64_t reach = 0;
  /// If there are any, most elements are these numbers or their neighbours.
  std::vector<double> edges;
};

/// `given`, and random values for each input that has neither a value there nor a default, but for
/// those whose type is no tensor of numbers.
Feeds makeInputs(const repr::NNModule& module, const Shapes& shapes, const Spread& spread,
                 std::uint64_t seed, Feeds given = {});

struct Trial {
  Feeds feeds;
  /// 1 for inputs such as a model is made for.
  double magnitude = 1;
  std::uint64_t seed = 0;
  /// For messages: "x f32[2,3], of about 1000".
  std::string description;
  /// If given, it moves each operator's results by a few roundings.
  std::mt19937_64* jitter = nullptr;
};

class Ledger;

/// The user's data if there is any. Otherwise ordinary values at three sizes, and then small, large
/// and telling ones, for which `constants` are the numbers that the rewrites were about.
std::vector<Trial> makeTrials(const repr::NNModule& module, const Ledger& ledger, const Feeds& data,
                              const std::vector<double>& constants);

}  // namespace nom::transforms
