#include "nomnigraph/Transformations/Verify.h"

#include <algorithm>

#include "StepChecker.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

using namespace repr;

using Compiled = FunctionRef<std::vector<TensorData>(const Feeds&)>;

/// The original's outputs in one trial.
struct WholeRun {
  const Trial* trial;
  Values outputs;
};

/// Throws if the module fails.
Values outputsOf(const Ledger& ledger, const Trial& trial) {
  Effort effort{.isBounded = false};
  Values outputs;
  ledger.run(trial, effort, [&](const Ledger::Reading& reading) {
    if (!reading.failure.empty()) throw Error(reading.failure);
    outputs = reading.values;
  });
  return outputs;
}

/// Runs the passes on a copy, up to a number of steps.
class Replay final : public Listener {
 public:
  Replay(const NNModule& original, const Pipeline& pipeline, std::size_t limit)
      : module(original.copy()), limit_(limit) {
    Rewriter rw(module);
    rw.addListener(*this);
    try {
      pipeline.run(rw);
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

/// Holds whole modules to the original, which finds what no single rewrite shows: roundings that
/// add up, and changes that are not the Rewriter's steps.
class WholeChecker {
 public:
  WholeChecker(const NNModule& original, const Pipeline& pipeline, const Tolerance& tolerance)
      : original_(original), pipeline_(pipeline), tolerance_(tolerance) {}

  /// Returns on how many runs the two were compared, and says in `whyNot` if on none.
  std::size_t check(const NNModule& after, const std::vector<WholeRun>& runs,
                    std::string& whyNot) const {
    if (!keepsInterface(after)) {
      whyNot = "a pass has dropped or renamed an input or an output";
      return 0;
    }
    const Ledger ledger = ledgerOf(after);
    if (!ledger.obstacle().empty()) whyNot = ledger.obstacle();
    std::size_t compared = 0;
    for (const WholeRun& run : runs) {
      const Finding finding = findingOn(ledger, run);
      if (finding.isFault()) blame(run, finding);
      if (finding.kind == Finding::Kind::Same) ++compared;
      if (whyNot.empty()) whyNot = finding.detail;
    }
    if (compared > 0) whyNot.clear();
    return compared;
  }

  /// Throws if kernels give other results than the original.
  void check(Compiled compiled, const std::vector<WholeRun>& runs) const {
    for (const WholeRun& run : runs) {
      const Finding finding = findingOn(run, [&](const Values&) {
        Values outputs;
        for (TensorData& each : compiled(run.trial->feeds)) outputs.push_back({std::move(each)});
        return outputs;
      });
      if (!finding.isFault()) continue;
      fail("every rewrite is right, but the kernels give another result: {} (inputs: {})",
           finding.detail, run.trial->description);
    }
  }

 private:
  /// Whether the original's inputs and outputs are still the first. Others may follow them.
  bool keepsInterface(const NNModule& after) const {
    const auto startsWith = [](const Nodes& all, const Nodes& own) {
      return std::ranges::mismatch(own, all, {}, nn::getName, nn::getName).in1 == own.end();
    };
    return startsWith(after.inputs(), original_.inputs()) &&
           startsWith(after.outputs(), original_.outputs());
  }

  Ledger ledgerOf(const NNModule& module) const {
    return {module, pipeline_.rules, original_.outputs().size()};
  }

  Finding findingOn(const Ledger& ledger, const WholeRun& run) const {
    if (!ledger.obstacle().empty()) return {Finding::Kind::Vacuous};
    return findingOn(run, [&](const Values&) { return outputsOf(ledger, *run.trial); });
  }

  Finding findingOn(const WholeRun& run, Computation after) const {
    Values inputs;
    for (const auto& feed : run.trial->feeds) inputs.push_back({feed.second});
    std::mt19937_64 random(1);
    const auto original = [&](const Values& values) {
      if (&values == &inputs) return run.outputs;
      Trial moved = *run.trial;
      moved.jitter = &random;  // its inputs may all be integers
      for (std::size_t index = 0; auto& feed : moved.feeds) feed.second = values[index++].tensor;
      return outputsOf(Ledger(original_, pipeline_.rules), moved);
    };
    return compare(inputs, original, after, tolerance_);
  }

  [[noreturn]] void blame(const WholeRun& run, const Finding& symptom) const {
    const auto differs = [&](const Replay& replay) {
      return findingOn(ledgerOf(replay.module), run).isFault();
    };
    const std::string detail =
        fmt::format("in an output, {} (inputs: {})", symptom.detail, run.trial->description);
    const Replay whole(original_, pipeline_, SIZE_MAX);
    if (!differs(whole)) fail("verification failed: {}; a replay does not show it again", detail);
    std::size_t good = 0, bad = whole.steps;
    while (bad - good > 1) {
      const std::size_t middle = good + (bad - good) / 2;
      (differs(Replay(original_, pipeline_, middle)) ? bad : good) = middle;
    }
    const Replay culprit(original_, pipeline_, bad);
    throw rules::RulesAtFault(
        fmt::format("'{}' changes the model's results{}, in rewrite {} of {}: {}", culprit.name,
                    culprit.place, bad, whole.steps, detail),
        {culprit.name});
  }

  const NNModule& original_;
  const Pipeline& pipeline_;
  Tolerance tolerance_;
};

}  // namespace

struct Verifier::State {
  State(const NNModule& rewritten, Pipeline given, Feeds feeds)
      : module(rewritten),
        original(rewritten.copy()),
        pipeline(std::move(given)),
        data(std::move(feeds)) {
    pipeline.afterPass = nullptr;
  }

  Verification finish(const NNModule& result, const Compiled* compiled);

  const NNModule& module;
  NNModule original;
  Pipeline pipeline;
  Feeds data;
  Ledger ledger{module, pipeline.rules};
  StepChecker steps{ledger, pipeline};
};

Verifier::Verifier(const NNModule& module, Pipeline pipeline, Feeds data)
    : state_(std::make_unique<State>(module, std::move(pipeline), std::move(data))) {}

Verifier::~Verifier() = default;

void Verifier::before(const Step& step) { state_->steps.note(step); }

Verification Verifier::finish() { return finish(state_->module); }

Verification Verifier::finish(const NNModule& result) { return state_->finish(result, nullptr); }

Verification Verifier::finish(Compiled run) { return state_->finish(state_->module, &run); }

Verification Verifier::State::finish(const NNModule& result, const Compiled* compiled) {
  steps.blame();
  const std::vector<Trial> trials = makeTrials(original, ledger, data, steps.constants());
  Verification verification{.whyNotWhole = ledger.obstacle()};
  std::vector<WholeRun> runs;
  for (const Trial& trial : trials) {
    Effort effort{.isBounded = data.empty()};
    ledger.run(trial, effort, [&](const Ledger::Reading& reading) {
      if (reading.probe != 0) return steps.test(reading, trial, effort);
      if (trial.magnitude != 1 || !ledger.obstacle().empty()) return;
      if (reading.failure.empty()) return runs.push_back({&trial, reading.values});
      if (!data.empty()) fail("the model does not run on the data: {}", reading.failure);
      if (verification.whyNotWhole.empty())
        verification.whyNotWhole =
            fmt::format("the model does not run on made-up inputs ({})", reading.failure);
    });
    steps.blame();
  }
  const Tolerance tolerance{
      .isExact = pipeline.isExact, .keepsInfinities = !steps.losesInfinity(), .isWhole = true};
  const WholeChecker whole(original, pipeline, tolerance);
  verification.wholeRuns = whole.check(result, runs, verification.whyNotWhole);
  if (compiled) whole.check(*compiled, runs);
  verification.verifiedSteps = steps.verifiedSteps();
  verification.unverified = steps.unverified();
  return verification;
}

void requireAllChecked(const Verification& verification) {
  if (verification.unverified.empty()) return;
  fail("not every rewrite could be checked; --allow-unchecked accepts that\n{}",
       indented(join(verification.unverified, "\n"), 2));
}

Verification verify(const NNModule& before, const NNModule& after, Pipeline pipeline,
                    const Feeds& data, Unchecked unchecked) {
  pipeline.afterPass = nullptr;
  NNModule replayed = before.copy();
  Verifier verifier(replayed, pipeline, data);
  Rewriter rw(replayed);
  rw.addListener(verifier);
  pipeline.run(rw);
  Verification verification = verifier.finish(after);
  if (unchecked == Unchecked::Fail) requireAllChecked(verification);
  return verification;
}

}  // namespace nom::transforms
