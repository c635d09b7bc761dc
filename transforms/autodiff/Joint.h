// A module that holds forward and backward code, and cutting it in two.
#pragma once

#include <unordered_set>

#include "Backward.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::autodiff {

/// The numbers are positions among the module's inputs or outputs.
struct JointLayout {
  /// The forward model's come first. Its last inputs are the weights that were made inputs.
  std::size_t inputCount = 0, weightCount = 0, outputCount = 0;
  /// For each input that follows those, the output that it is the cotangent of.
  std::vector<std::size_t> seeded;
  /// For each output that follows those, the input that it is the gradient of.
  std::vector<std::size_t> wanted;
  /// See `Backward::extraInputs`. They are the last inputs.
  Gradients extraInputs;
};

struct Joint : JointLayout {
  repr::NNModule module;
};

/// With `isForFiles`, each saved value has a type that a file can declare.
Gradient split(Joint joint, bool isForFiles);

/// Gives out names that no value of a module has.
class NewNames {
 public:
  explicit NewNames(const repr::NNModule& module);
  std::string take(const std::string& wish);

 private:
  std::unordered_set<std::string> taken_;
};

/// An empty module with the opset and the description of another, whose types it can take.
repr::NNModule emptyLike(const repr::NNModule& module);
/// Adds an input with the name, type and description of a value, and its default if it has one.
NodeRef inputLike(repr::Builder& builder, NodeRef value);

}  // namespace nom::autodiff
