// Copies operators, within a module or from another one.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "nomnigraph/Representations/Builder.h"

namespace nom::repr {

class Cloner {
 public:
  /// Copies exactly: names, types and all.
  Cloner() = default;
  /// Inlines the body of the function that `caller` calls: its attributes are filled in, types are
  /// worked out anew, and nothing gets a name.
  explicit Cloner(const NeuralNetOperator& caller) : caller_(&caller) {}

  void map(NodeRef from, NodeRef to) { copies_[from] = to; }
  /// The copy of a value. One that has none stands for itself in its own module; from another
  /// module it must be a constant, and is copied now.
  NodeRef valueFor(Builder& builder, NodeRef value);

  void cloneOperator(Builder& builder, NodeRef op);
  /// Copies a block's operators, and returns the copies of its results.
  std::vector<NodeRef> cloneOperators(Builder& builder, const Block& block);
  /// Fills the builder's block, which is empty, with a copy of `block`.
  void cloneBlock(Builder& builder, const Block& block);

 private:
  Attributes attributesFor(const NeuralNetOperator& op) const;
  void copyDescription(NodeRef from, NodeRef to) const;

  const NeuralNetOperator* caller_ = nullptr;
  std::unordered_map<NodeRef, NodeRef> copies_;
};

}  // namespace nom::repr
