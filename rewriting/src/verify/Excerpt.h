// Some operators of a model as a module of their own, which outlives their rewriting.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "Compare.h"
#include "nomnigraph/Internal/Draws.h"
#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

using Nodes = std::vector<repr::NodeRef>;

/// What an operator and its blocks read from outside, but for constants.
Nodes valuesReadBy(repr::NodeRef op);

/// What running may cost, and has. Made-up values can ask for a huge tensor or an endless loop.
struct Effort {
  bool isBounded = true;
  /// The bytes that operators have read.
  double spent = 0;
  kernels::Draws draws{0};
};

class Excerpt {
 public:
  /// `ops` are in order, and read only each other's results, constants and `inputs`. The `op`
  /// statements of `rules` give unknown ones their meaning.
  Excerpt(const Nodes& inputs, const Nodes& ops, const Nodes& outputs, const rules::RuleSet& rules);

  /// Why it cannot be run, or would give other results each time; or "".
  const std::string& obstacle() const { return obstacle_; }
  /// True also if it is random.
  bool canRun() const { return canRun_; }
  Values run(const Values& inputs, Effort& effort) const;
  std::vector<TensorData> constants() const;
  /// Makes it compute in float64, from inputs whose floats are float64.
  void widen();
  /// Makes its pairs of QuantizeLinear and DequantizeLinear saturate without rounding.
  void smooth();

 private:
  std::unique_ptr<repr::NNModule> module_;
  bool canRun_ = true;
  std::string obstacle_;
};

/// `data` as float64, if it holds floats.
TensorData widened(const TensorData& data);

/// Why running an operator twice would not give comparable results, or "".
std::string whyNotRepeatable(repr::NodeRef op);

}  // namespace nom::transforms
