// Rewriting a module until it has only the operators that a target accepts.
//
// An opset is a target, and so are the CPU, CUDA and autodiff. An operator that the target does not
// accept is replaced by the first of its lowerings that applies, or else by its own body. Nothing
// that the target accepts is touched.
#pragma once

#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {

/// A way to say some operators with others.
struct Lowering {
  /// The name of its steps.
  std::string name;
  /// Declines an operator by replacing nothing.
  std::function<void(repr::Edit&, repr::NodeRef op)> build;
};

struct Target {
  /// For messages: "opset 13".
  std::string name;
  /// Why it does not accept this operator as it is, or "" if it does.
  std::function<std::string(repr::NodeRef op)> objection;
  std::vector<Lowering> lowerings;
  /// If it is set, a composite is replaced by its body only where this agrees.
  std::function<bool(repr::NodeRef op)> mayExpand;
  /// If it is set, this runs before each sweep. It returns whether it has to run once more.
  std::function<bool(repr::Rewriter&)> prepare;
  /// Whether `objection` decides on types, in the place of the module's opset.
  bool judgesTypes = false;
};

/// An operator that could not be replaced.
struct Leftover {
  repr::NodeRef op;
  std::string objection;
  /// What went wrong in the last attempt, or "". It has a cause if the step was refused.
  std::string failure;
  std::optional<repr::Refusal::Cause> cause;
};

/// Goes as far as it can, and returns what is left, in order.
std::vector<Leftover> tryToLegalize(repr::Rewriter& rw, const Target& target);
/// Throws, naming each operator that is left with a count and one place.
void legalize(repr::Rewriter& rw, const Target& target);
/// The same, but if it throws the module is as it was. Handles into the module become invalid.
void legalize(repr::NNModule& module, const Target& target);

}  // namespace nom::transforms
