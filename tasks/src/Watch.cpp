#include "nomnigraph/Tasks/Watch.h"

#include <filesystem>
#include <utility>

#include "nomnigraph/Internal/Text.h"

namespace nom::tasks {

Watch::Watch(Account& to, WatchOptions options) : account(to), options_(std::move(options)) {
  if (options_.traceFolder.empty()) return;
  trace_ = std::make_unique<converters::Trace>(options_.title,
                                               static_cast<std::size_t>(options_.tracedSteps));
}

void Watch::describeSteps(const transforms::Pipeline& pipeline) {
  for (const transforms::Pass& pass : pipeline.passes)
    trace_->describeRule(pass.name, "C++", pass.summary);
  for (const rules::StatementInfo& step : pipeline.builtInSteps())
    trace_->describeRule(step.name, step.place, step.source);
  for (const rules::StatementInfo& step : pipeline.rules.gradients())
    trace_->describeRule(step.name, step.place, step.source);
  for (const rules::StatementInfo& rule : pipeline.rules.rules())
    trace_->describeRule(rule.name, rule.place, rule.source, true);
  for (const transforms::Pass& pass : ownPasses)
    trace_->describeRule(pass.name, "your pass", pass.summary, true);
}

repr::Report Watch::run(const transforms::Pipeline& pipeline, repr::NNModule& module,
                        bool keepsResults) {
  repr::Rewriter rw(module);
  if (trace_) {
    describeSteps(pipeline);
    rw.addListener(*trace_);
  }
  if (verifies() && keepsResults) rw.addListener(verifier_.emplace(module, pipeline, data()));
  const Stopwatch stopwatch;
  try {
    pipeline.run(rw);
  } catch (const rules::RulesAtFault&) {
    saveTrace();  // it shows how they loop
    throw;
  }
  account.json.set("rewrite_ms", stopwatch.milliseconds());
  saveTrace();
  return rw.report();
}

void Watch::saveTrace() const {
  if (!trace_) return;
  const std::string page = (std::filesystem::path(options_.traceFolder) / "index.html").string();
  account.doing("drawing the trace");
  trace_->save(page);
  account.json.set("trace", page);
  account.notice("the trace is " + page);
}

void Watch::verify(const Executable* executable) {
  if (!verifier_) return;
  account.doing("verifying");
  const auto compiled = [&](const Feeds& feeds) { return executable->run(feeds); };
  const transforms::Verification earlier =
      std::exchange(verification_, executable ? verifier_->finish(compiled) : verifier_->finish());
  verification_.verifiedSteps += earlier.verifiedSteps;
  std::ranges::copy(earlier.unverified, std::back_inserter(verification_.unverified));
  verifier_.reset();
  const auto& [wholeRuns, whyNotWhole, verifiedSteps, unverified] = verification_;
  Json json;
  json.set("whole_runs", wholeRuns)
      .set("why_not_whole", whyNotWhole)
      .set("verified_steps", verifiedSteps)
      .set("unverified", unverified);
  account.json.set("verify", json);
  if (!options_.allowsUnchecked) transforms::requireAllChecked(verification_);
}

void Watch::reportVerification() const {
  if (!verifies()) return;
  const auto& [wholeRuns, whyNotWhole, verifiedSteps, unverified] = verification_;
  account.print("\n{}: {} kept {} results.", unverified.empty() ? "Verified" : "Partly verified",
                plural(verifiedSteps, "rewrite"), verifiedSteps == 1 ? "its" : "their");
  if (wholeRuns > 0) {
    account.print("Both models give the same results on {} of inputs.", plural(wholeRuns, "set"));
  } else {
    account.print("The whole models could not be compared: {}.", whyNotWhole);
  }
  for (const std::string& line : unverified) account.print("Not verified: {}", line);
}

}  // namespace nom::tasks
