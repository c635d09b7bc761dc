#include "Watch.h"

#include <filesystem>
#include <utility>

#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

std::vector<Json> listSteps(Console& console, const std::vector<rules::StatementInfo>& steps) {
  std::vector<Json> rows;
  for (const rules::StatementInfo& step : steps) {
    console.print("  {} ({})\n{}", step.name, step.place, indented(step.source, 6));
    rows.emplace_back()
        .set("name", step.name)
        .set("place", step.place)
        .set("source", step.source)
        .set("approx", step.isApprox);
  }
  return rows;
}

std::vector<rules::StatementInfo> ownSteps(const transforms::Pipeline& pipeline) {
  std::vector<rules::StatementInfo> steps = pipeline.rules.rules();
  std::ranges::copy(pipeline.rules.gradients(), std::back_inserter(steps));
  return steps;
}

void listPipeline(Console& console, const transforms::Pipeline& pipeline) {
  console.print("passes");
  std::vector<Json> passes;
  for (const transforms::Pass& pass : pipeline.passes) {
    console.print("  {:<12} {}", pass.name, pass.summary);
    passes.emplace_back().set("name", pass.name).set("summary", pass.summary);
  }
  const std::vector<rules::StatementInfo> own = ownSteps(pipeline);
  if (!own.empty()) console.print("\nyour rules");
  console.json.set("passes", passes).set("rules", listSteps(console, own));
  console.print("\nbuilt-in rules");
  console.json.set("built_in", listSteps(console, pipeline.builtInSteps()));
}

}  // namespace

std::vector<std::string> splitAt(char separator, std::string_view text) {
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::vector<Flag> Watch::after(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{"--skip", &skipped_, "NAME", "Leave out a pass or a rule; may repeat"},
       {"--verify", &verify_, "",
        "Test every rewrite; if one is wrong or cannot be tested, name it and write nothing"},
       {"--allow-unchecked", &allowsUnchecked_, "",
        "With --verify, list the rewrites that cannot be tested, and go on"},
       {"--trace", &traceFolder_, "DIR",
        "Write DIR/index.html, a page that steps through the rewrites"},
       {"--trace-steps", &tracedSteps_, "N",
        "How many steps of each rule the page draws; the default is 5"},
       {"--list", &list_, "", "List the passes and rules with their source; needs no model"}});
  return flags;
}

std::vector<std::string> Watch::skipped() const {
  std::vector<std::string> names;
  for (const std::string& each : skipped_)
    std::ranges::copy(splitAt(',', each), std::back_inserter(names));
  return names;
}

bool Watch::start(Console& console, const transforms::Pipeline& pipeline,
                  const std::string& model) {
  if (allowsUnchecked_ && !verify_) throw UsageError("--allow-unchecked goes with --verify");
  if (list_) {
    listPipeline(console, pipeline);
    return false;
  }
  if (model.empty()) throw UsageError("IN is required; --help lists the arguments");
  if (traceFolder_.empty()) return true;
  trace_ = std::make_unique<converters::Trace>(std::filesystem::path(model).filename().string(),
                                               static_cast<std::size_t>(tracedSteps_));
  for (const transforms::Pass& pass : pipeline.passes)
    trace_->describeRule(pass.name, "C++", pass.summary);
  for (const rules::StatementInfo& step : pipeline.builtInSteps())
    trace_->describeRule(step.name, step.place, step.source);
  for (const rules::StatementInfo& step : pipeline.rules.gradients())
    trace_->describeRule(step.name, step.place, step.source);
  for (const rules::StatementInfo& rule : pipeline.rules.rules())
    trace_->describeRule(rule.name, rule.place, rule.source, true);
  return true;
}

repr::Report Watch::run(Console& console, const transforms::Pipeline& pipeline,
                        repr::NNModule& module, const Feeds& data, bool keepsResults) {
  repr::Rewriter rw(module);
  if (trace_) rw.addListener(*trace_);
  if (verify_ && keepsResults) rw.addListener(verifier_.emplace(module, pipeline, data));
  const Stopwatch stopwatch;
  try {
    pipeline.run(rw);
  } catch (const rules::RulesAtFault&) {
    saveTrace(console);  // it shows how they loop
    throw;
  }
  console.json.set("rewrite_ms", stopwatch.milliseconds());
  saveTrace(console);
  return rw.report();
}

void Watch::saveTrace(Console& console) const {
  if (!trace_) return;
  const std::string page = (std::filesystem::path(traceFolder_) / "index.html").string();
  console.progress.show("drawing the trace");
  trace_->save(page);
  console.json.set("trace", page);
  console.notice("the trace is " + page);
}

void Watch::verify(Console& console, const Executable* executable) {
  if (!verifier_) return;
  console.progress.show("verifying");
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
  console.json.set("verify", json);
  if (!allowsUnchecked_) transforms::requireAllChecked(verification_);
}

void Watch::reportVerification(Console& console) const {
  if (!verify_) return;
  const auto& [wholeRuns, whyNotWhole, verifiedSteps, unverified] = verification_;
  console.print("\n{}: {} kept {} results.", unverified.empty() ? "Verified" : "Partly verified",
                plural(verifiedSteps, "rewrite"), verifiedSteps == 1 ? "its" : "their");
  if (wholeRuns > 0) {
    console.print("Both models give the same results on {} of inputs.", plural(wholeRuns, "set"));
  } else {
    console.print("The whole models could not be compared: {}.", whyNotWhole);
  }
  for (const std::string& line : unverified) console.print("Not verified: {}", line);
}

}  // namespace nom::cli
