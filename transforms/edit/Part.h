// Some operators of a module as a module of their own, and the values inside a module.
#pragma once

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {

struct Part {
  /// `operators` are of one block, and in order. A constant is an input only if `isInput` says so.
  explicit Part(std::vector<repr::NodeRef> operators, bool (*isInput)(repr::NodeRef) = nullptr);

  /// A copy that shares the weights of `whole`, and has its functions.
  repr::NNModule model(const repr::NNModule& whole) const;

  std::vector<repr::NodeRef> ops;
  /// What they read from others, and what others read from them.
  std::vector<repr::NodeRef> inputs, outputs;
};

/// Gives each value a name that no other has. Inputs and outputs keep theirs.
void nameAllValues(const repr::NNModule& module);

/// The inputs of a module's body, and the results of its operators, in order.
std::vector<repr::NodeRef> valuesOfBody(const repr::NNModule& module);

/// Runs a module in the plain evaluator, and returns these tensors of its body.
std::vector<TensorData> evaluateAt(const repr::NNModule& module, const Feeds& feeds,
                                   const std::vector<repr::NodeRef>& values);

/// A file must state the element type and the rank of an input or an output. Where inference does
/// not know them, this finds them by a run on made-up inputs. Returns the values that it could not.
std::vector<repr::NodeRef> completeTypes(const repr::NNModule& module,
                                         const std::vector<repr::NodeRef>& values);

/// Has a value written with the type that is known of it, and not with the one that its file had.
void forgetDeclaredType(repr::NodeRef value);

/// The length of the difference over that of `want`; infinite if shapes or finiteness differ.
double relativeError(const TensorData& got, const TensorData& want);

}  // namespace nom::transforms
