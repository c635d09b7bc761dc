// The driver: it walks a block backwards, has `grad` statements fill in each operator's part, sums
// the parts that reach one value, and undoes broadcasts.
#pragma once

#include <map>
#include <set>

#include "Formulas.h"

namespace nom::autodiff {

/// The operators of `differentiate`'s backward graph. DefinedOr gives its second operand where its
/// first is undefined.
struct Structure {
  std::shared_ptr<const repr::OpDef> gradOf, autogradAdd, sumToSize, definedOr;
};
const Structure& structure();

/// The gradient so far of each value that has one.
using Gradients = std::unordered_map<NodeRef, NodeRef>;

/// Replaces each active composite that no statement covers by its body. Throws a Refusal if that
/// takes a newer opset.
void expandComposites(repr::Rewriter& rw, const Nodes& wanted, const rules::RuleSet& rules);

class Backward {
 public:
  /// The statements that `rw` skips are not used. With `isStructured`, the module's body gets the
  /// operators of `structure()`.
  Backward(const repr::NNModule& module, const Nodes& wanted, const rules::RuleSet& rules,
           const repr::Rewriter* rw = nullptr, bool isStructured = false);

  bool isActive(NodeRef value) const { return active_.has(value); }
  /// Adds a part to the gradient of an active value.
  void accumulate(Builder& e, Gradients& gradients, NodeRef value, NodeRef part) const;
  /// Appends the backward code of `ops`, which are in order. Throws a Refusal if it takes a newer
  /// opset.
  void sweep(Builder& e, const Nodes& ops, Gradients& gradients);
  /// The same for the module's body, with a step for each operator that is named for its statement.
  void sweep(repr::Rewriter& rw, const Nodes& ops, Gradients& gradients);

  /// Of a structured sweep: a new input for each inner value that has a gradient, which adds to it.
  const Gradients& extraInputs() const { return extraInputs_; }
  /// The entries that were built.
  const std::set<const rules::detail::Term*>& entriesUsed() const { return entriesUsed_; }

 private:
  /// Operands, each with a part of its gradient.
  using Parts = std::vector<std::pair<NodeRef, NodeRef>>;

  bool isStructured(Builder& e) const { return isStructured_ && !e.block().owner(); }
  /// Of an operator's results, with null for one that has none. Empty if it needs no backward code.
  Nodes cotangentsOf(NodeRef op, const Gradients& gradients) const;
  Parts partsOf(Builder& e, NodeRef op, const Nodes& cotangents, bool keepsSums);
  Parts partsInBlock(Builder& e, NodeRef op, Nodes cotangents);
  Parts byFormula(Builder& e, NodeRef op, Formula& formula, Nodes cotangents, bool keepsSums);

  // In Control.cpp.
  Parts ofIf(Builder& e, NodeRef op, const Nodes& cotangents);
  Parts ofLoop(Builder& e, NodeRef op, const Nodes& cotangents);
  /// Computes a block again from `arguments`, and sweeps that from the gradients of its results.
  Gradients replay(Builder& e, const repr::Block& block, const Nodes& arguments,
                   const Nodes& cotangents);
  Nodes activeInside(NodeRef op) const;

  /// The last that was applied.
  const Statement* statement_ = nullptr;
  Formulas formulas_;
  Activity active_;
  bool isStructured_;
  Gradients extraInputs_;
  std::set<const rules::detail::Term*> entriesUsed_;
};

/// What is in `gradients`, or else zeros.
NodeRef gradientOrZeros(Builder& e, const Gradients& gradients, NodeRef value);
/// The type of a value's gradient.
Type gradientType(NodeRef value);

/// The indices of a scatter that overwrites, or null. ONNX leaves open which of two updates wins.
NodeRef indicesThatMustDiffer(NodeRef op);

}  // namespace nom::autodiff
