// The backward graph of a part of a tape, which runs as ordinary operations on the stack. So the
// layers there record it, and it can be compiled and differentiated again.
#pragma once

#include "Tape.h"

namespace nom::eager {

/// The steps by which `of` depends on `wrt` through floating-point values, in order.
Steps stepsBetween(const Tape& tape, const SlotIds& of, const SlotIds& wrt);

class Pullback {
 public:
  /// The tape must hold its results, but need not outlive this.
  Pullback(const Tape& tape, const SlotIds& of, const SlotIds& wrt, const rules::RuleSet& rules);
  /// From a cotangent for each of `of` to a gradient for each of `wrt`.
  std::vector<Array> operator()(std::span<const Array> cotangents) const;

 private:
  void plan();

  std::vector<TracedValue> wrt_;
  /// Which of `of` and `wrt` are connected to the other.
  std::vector<bool> isActive_, isReached_;
  /// The forward values that are the joint model's first inputs, and its first outputs.
  std::vector<Array> inputs_, outputs_;
  std::optional<repr::NNModule> joint_;
  /// What the gradients need beyond those.
  std::vector<repr::NodeRef> backward_;
};

}  // namespace nom::eager
