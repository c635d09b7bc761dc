// Reverse-mode differentiation by `grad` rules. docs/autodiff.md is the manual.
//
// Dynamic dimensions stay dynamic. TorchScript is lowered first. An operator without a gradient on
// a needed path is an Error that names it, and shows the statement to write.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom {

struct GradOptions {
  /// Inputs and weights, by name or by a glob such as "encoder.*.bias". If there is none, and
  /// `wrtWeights` is not set: every floating-point input.
  std::vector<std::string> wrt;
  /// The outputs that get a cotangent, by name or glob. Empty: every floating-point output.
  std::vector<std::string> of;
  /// Its `rule`s rewrite the model first, and its `grad`s come before the built-in ones.
  rules::RuleSet rules;
  /// Adds every weight to `wrt`.
  bool wrtWeights = false;
  /// The weights in `wrt` become the last inputs, with their values as defaults.
  bool feedWeights = false;
  /// 0: the model's, raised as far as the gradient needs.
  int opset = 0;
  /// Whether the built-in rules run, before differentiating and after.
  bool simplify = true;
  /// Passes, rules and statements to leave out. The statement NAME goes by "grad.NAME".
  std::vector<std::string> skip;
  /// If it is set, it gets the pipeline and a copy of the model, and has to run the one on the
  /// other.
  transforms::Runner runner;
};

/// The passes that turn a module, in place, into what `withGradients` gives. They take no
/// TorchScript.
transforms::Pipeline gradientPipeline(const GradOptions& options = {});

/// A model that computes outputs and gradients. Its inputs are the module's, then a cotangent for
/// each output in `of`, in output order. Its outputs are the module's, then a gradient for each of
/// `wrt`, in that order; zeros for one that nothing depends on. The new names are NAME_grad.
repr::NNModule withGradients(const repr::NNModule& module, const GradOptions& options = {});

/// A forward and a backward graph. The numbers are positions among the inputs or outputs of `f`.
struct Gradient {
  /// The values that are saved for `df` follow its real outputs. A weight whose gradient is wanted
  /// is an input with a default.
  repr::NNModule f;
  /// Its inputs are those of the next three lists, in order.
  repr::NNModule df;
  std::size_t f_real_outputs = 0;
  /// The outputs of `f` that receive a gradient.
  std::vector<std::size_t> df_input_vjps;
  /// The inputs of `f`, and the outputs, that `df` reads.
  std::vector<std::size_t> df_input_captured_inputs, df_input_captured_outputs;
  /// The input of `f` that each result of `df` belongs to.
  std::vector<std::size_t> df_output_vjps;
};

/// `withGradients` as two ordinary models.
Gradient splitGradients(const repr::NNModule& module, const GradOptions& options = {});

/// The pair as TorchScript has it. `df` has a prim::GradOf block for each operator, joined by
/// prim::AutogradAdd, and runs only after `specializeUndefined`. A saved value that has a gradient
/// receives one too. An output that depends on nothing in `wrt` receives none, and an input that
/// no gradient reaches is left out.
Gradient differentiate(const repr::NNModule& module, const GradOptions& options = {});

/// Makes `df` an ordinary model. `isDefined` has an entry for each of `df_input_vjps`; a gradient
/// that is undefined stands for zero. Those leave the inputs of `df`, with all that only they feed
/// and the results that stay undefined. Empty: all are defined.
void specializeUndefined(Gradient& gradient, const std::vector<bool>& isDefined = {});

/// Gathers connected differentiable operators in prim::DifferentiableGraph operators, and returns
/// those. No group has fewer than `threshold` operators. Throws for a script that changes a value
/// in place.
std::vector<repr::NodeRef> createAutodiffSubgraphs(repr::NNModule& module,
                                                   std::size_t threshold = 2);

namespace transforms {
/// The statements of transforms/autodiff/gradients.rules.
const rules::RuleSet& builtInGradients();
}  // namespace transforms

}  // namespace nom
