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
void expandComposites(repr::NNModule& module, const Nodes& wanted, const rules::RuleSet& rules);
/// Finds the ranks and sizes that hold on every trip of a Loop, and for all of a sequence.
void findRanks(repr::NNModule& module);

class Backward {
 public:
  /// With `isStructured`, the module's body gets the operators of `structure()`.
  Backward(repr::NNModule& module, const Nodes& wanted, const rules::RuleSet& rules,
           bool isStructured = false);

  bool isActive(NodeRef value) const { return active_.has(value); }
  /// Adds a part to the gradient of an active value.
  void accumulate(Kit& e, Gradients& gradients, NodeRef value, NodeRef part) const;
  /// Appends the backward code of `ops`, which are in order. Throws a Refusal if it takes a newer
  /// opset.
  void sweep(Kit& e, const Nodes& ops, Gradients& gradients);

  /// Of a structured sweep: a new input for each inner value that has a gradient, which adds to it.
  const Gradients& extraInputs() const { return extraInputs_; }
  /// The entries that were built.
  const std::set<const rules::detail::Term*>& entriesUsed() const { return entriesUsed_; }

 private:
  /// Operands, each with a part of its gradient.
  using Parts = std::vector<std::pair<NodeRef, NodeRef>>;

  bool isStructured(Kit& e) const { return isStructured_ && !e.builder().block().owner(); }
  /// A result without a gradient has a null one.
  Parts partsOf(Kit& e, NodeRef op, const Nodes& cotangents, bool keepsSums);
  Parts partsInBlock(Kit& e, NodeRef op, Nodes cotangents);
  Parts byFormula(Kit& e, NodeRef op, Formula& formula, Nodes cotangents, bool keepsSums);

  // In Control.cpp.
  Parts ofIf(Kit& e, NodeRef op, const Nodes& cotangents);
  Parts ofLoop(Kit& e, NodeRef op, const Nodes& cotangents);
  /// Computes a block again from `arguments`, and sweeps that from the gradients of its results.
  Gradients replay(Kit& e, const repr::Block& block, const Nodes& arguments,
                   const Nodes& cotangents);
  Nodes activeInside(NodeRef op) const;

  Formulas formulas_;
  Activity active_;
  bool isStructured_;
  Gradients extraInputs_;
  std::set<const rules::detail::Term*> entriesUsed_;
};

/// What is in `gradients`, or else zeros.
NodeRef gradientOrZeros(Kit& e, const Gradients& gradients, NodeRef value);
/// The type of a value's gradient.
Type gradientType(NodeRef value);

}  // namespace nom::autodiff
