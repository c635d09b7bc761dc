// Running a pipeline under watch: the plain evaluator holds each rewrite to what it replaced, each
// piece of backward code to finite differences, and the result to the original.
//
// A rewrite is tested on the values that reach it when the model runs. The model runs on the given
// data, or else on made-up inputs whose sizes fit together and whose magnitudes vary.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

struct Verification {
  /// On how many sets of inputs the two whole models agreed. 0 if they could not be compared.
  std::size_t wholeRuns = 0;
  std::string whyNotWhole;
  /// The rewrites that were tested and found right.
  std::size_t verifiedSteps = 0;
  /// The rewrites that nothing vouches for: a line for each rule, with what stood in the way.
  std::vector<std::string> unverified;
};

/// Listens to the Rewriter that a pipeline is given.
class Verifier final : public repr::Listener {
 public:
  /// `module` is about to be rewritten by this pipeline, and must outlive this.
  Verifier(const repr::NNModule& module, Pipeline pipeline, Feeds data = {});
  ~Verifier() override;

  void before(const repr::Step& step) override;
  /// Runs the tests. Throws RulesAtFault for the first rewrite that changes a result.
  Verification finish();
  /// The same, where `result` is to stand for the rewritten module.
  Verification finish(const repr::NNModule& result);
  /// The same, where `run` is to compute what the rewritten module does, as an Executable would.
  Verification finish(FunctionRef<std::vector<TensorData>(const Feeds&)> run);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws unless every rewrite was tested: a check that checked nothing has failed.
void requireAllChecked(const Verification& verification);

enum class Unchecked : bool { Fail, Allow };

/// Checks that `after` is what the pipeline should have made of `before`, by replaying the passes
/// on a copy under a Verifier. So passes must act the same each time.
Verification verify(const repr::NNModule& before, const repr::NNModule& after, Pipeline pipeline,
                    const Feeds& data = {}, Unchecked unchecked = Unchecked::Fail);

}  // namespace nom::transforms
