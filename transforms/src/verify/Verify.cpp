#include "nomnigraph/Transformations/Verify.h"

#include <algorithm>

#include "StepChecker.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

struct Trial {
  Feeds feeds;
  std::vector<TensorData> outputs;
};

std::string whyNotComparable(const NNModule& module) {
  for (const NodeRef op : module.opsInOrder()) {
    if (std::string why = whyNotRepeatable(op); !why.empty()) return why;
  }
  return "";
}

/// The original's outputs on the given inputs, or at two sizes. Says in `whyNone` if there are
/// none.
std::vector<Trial> runOriginal(const NNModule& module, const Feeds& data, std::string& whyNone) {
  if (!data.empty()) return {{data, evaluate(module, data)}};
  std::vector<Trial> trials;
  // Sizes that all differ show the most, but a model may need some equal, or larger.
  for (const SampleOptions options : {SampleOptions{2, true, 1},
                                      {5, true, 2},
                                      {3, false, 3},
                                      {8, false, 4},
                                      {32, false, 5},
                                      {1, false, 6}}) {
    if (trials.size() == 2) break;
    try {
      Feeds feeds = sampleInputs(module, options);
      std::vector<TensorData> outputs = evaluate(module, feeds);
      trials.push_back({std::move(feeds), std::move(outputs)});
    } catch (const Error& error) {
      if (whyNone.empty())
        whyNone = fmt::format("the model does not run on made-up inputs ({})", error.what());
    }
  }
  if (!trials.empty()) whyNone.clear();
  return trials;
}

std::optional<std::string> differenceOn(const NNModule& module, const Trial& trial,
                                        const Tolerance& tolerance) {
  std::vector<TensorData> outputs;
  try {
    outputs = evaluate(module, trial.feeds);
  } catch (const Error& error) {
    return fmt::format("the model no longer runs: {}", error.what());
  }
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (const auto found = firstDifference(outputs[index], trial.outputs[index], tolerance)) {
      const std::string inputs = join(trial.feeds, ", ", [](const auto& feed) {
        return feed.first + " " + toString(feed.second);
      });
      return fmt::format("in the output {}, {} (inputs: {})", nn::describe(module.outputs()[index]),
                         *found, inputs);
    }
  }
  return std::nullopt;
}

/// Runs the passes on a copy, up to a number of steps.
class Replay final : public Listener {
 public:
  Replay(const NNModule& original, const OptimizeOptions& options, std::size_t limit)
      : module(original.copy()), limit_(limit) {
    Rewriter rw(module);
    rw.addListener(*this);
    try {
      optimize(rw, options);
    } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): the module is as that step left it
    }
  }

  void before(const Step& step) override {
    name = step.name;
    if (steps + 1 == limit_) place = placeOf(step);
  }
  void after(const Step& /*step*/) override {
    if (++steps == limit_) throw Enough();
  }

  NNModule module;
  std::size_t steps = 0;
  /// Of the last step.
  std::string name, place;

 private:
  struct Enough {};
  std::size_t limit_;
};

[[noreturn]] void blame(const NNModule& original, const OptimizeOptions& options,
                        const Trial& trial, const Tolerance& tolerance,
                        const std::string& symptom) {
  const Replay whole(original, options, SIZE_MAX);
  if (!differenceOn(whole.module, trial, tolerance))
    fail("verification failed: {}; a replay does not show it again", symptom);
  std::size_t good = 0, bad = whole.steps;
  while (bad - good > 1) {
    const std::size_t middle = good + (bad - good) / 2;
    const Replay replay(original, options, middle);
    (whyNotComparable(replay.module).empty() && differenceOn(replay.module, trial, tolerance)
         ? bad
         : good) = middle;
  }
  const Replay culprit(original, options, bad);
  throw rules::RulesAtFault(
      fmt::format("'{}' changes the model's results{}, in rewrite {} of {}: {}", culprit.name,
                  culprit.place, bad, whole.steps,
                  differenceOn(culprit.module, trial, tolerance).value_or(symptom)),
      {culprit.name});
}

}  // namespace

Verification verify(const NNModule& before, const NNModule& after, OptimizeOptions options,
                    const Feeds& data) {
  options.afterPass = nullptr;
  // An operator that the rules define can be run in the original too.
  NNModule original = before.copy();
  Rewriter adopter(original);
  adoptOperators(adopter, options.rules);

  const Tolerance tolerance{.isExact = options.exact};
  Verification result{.whyNotWhole = whyNotComparable(original)};
  if (result.whyNotWhole.empty()) result.whyNotWhole = whyNotComparable(after);
  const std::vector<Trial> trials = result.whyNotWhole.empty()
                                        ? runOriginal(original, data, result.whyNotWhole)
                                        : std::vector<Trial>();
  for (const Trial& trial : trials) {
    if (const auto symptom = differenceOn(after, trial, tolerance))
      blame(original, options, trial, tolerance, *symptom);
  }
  for (std::size_t index = 0;
       index < original.outputs().size() && !trials.empty() && !options.exact; ++index) {
    if (std::ranges::all_of(
            trials, [&](const Trial& trial) { return hasNothingFinite(trial.outputs[index]); })) {
      result.whyNotWhole = fmt::format("the output {} has no finite element on these inputs",
                                       nn::describe(original.outputs()[index]));
    }
  }
  result.wholeRuns = result.whyNotWhole.empty() ? trials.size() : 0;

  // A run takes one branch of each If, so what was rewritten in the other needs a look of its own.
  const std::vector<NodeRef> ops = original.opsInOrder();
  const bool hasBlocks =
      std::ranges::any_of(ops, [](NodeRef op) { return !nn::getDef(op).blocks.empty(); });
  if (result.wholeRuns > 0 && !hasBlocks) return result;

  StepChecker checker(tolerance, result.wholeRuns > 0);
  Rewriter rw(original);
  rw.addListener(checker);
  optimize(rw, options);
  result.verifiedSteps = checker.verifiedSteps();
  result.unverified = checker.unverified();
  return result;
}

}  // namespace nom::transforms
