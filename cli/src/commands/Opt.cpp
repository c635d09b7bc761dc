#include <algorithm>
#include <charconv>

#include "Inputs.h"
#include "Reports.h"
#include "Script.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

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

Shape parseShape(const std::string& text) {
  Shape shape;
  for (const std::string& part : splitAt('x', text)) {
    const auto [end, error] =
        std::from_chars(part.data(), part.data() + part.size(), shape.emplace_back());
    if (error != std::errc() || end != part.data() + part.size() || shape.back() < 0) {
      throw UsageError(
          fmt::format("'{}' is no shape: write sizes with x between them, as in 2x3", text));
    }
  }
  return shape;
}

void printCounts(Console& console, OperatorCounts before, OperatorCounts after) {
  std::size_t width = 12;
  for (const auto& entry : after) before.try_emplace(entry.first, 0);
  for (const auto& entry : before) width = std::max(width, entry.first.size());
  console.print("{:<{}} {:>8} {:>8}", "operator", width, "before", "after");
  for (const auto& [name, count] : before) {
    const auto change = static_cast<std::int64_t>(after[name] - count);
    console.print("{:<{}} {:>8} {:>8}{}", name, width, count, after[name],
                  change == 0 ? "" : fmt::format(" {:>+8}", change));
  }
  console.print("{:<{}} {:>8} {:>8}", "total", width, totalOf(before), totalOf(after));
}

class Opt final : public Command {
 public:
  Description describe() override {
    return {
        "opt",
        "Rewrite a model, and report what changed",
        "  nom opt model.onnx -o smaller.onnx\n"
        "  nom opt model.onnx --rules my.rules --passes clean,rules -o out.onnx\n"
        "  nom opt model.onnx --rules my.rules --explain my_rule --verify\n"
        "  nom opt model.onnx --rules my.rules --trace trace\n"
        "  nom opt model.onnx --shape x=1x3x224x224 --exact -o fixed.onnx",
        {
            {"IN", &input_, "", modelFlag(input_).help},
            {"-o,--output", &output_, "OUT", "Where to write the result; it may be IN"},
            rulesFlag(rulesFiles_),
            {"--passes", &passes_, "A,B",
             "These passes, or none; the default is clean,rules,simplify"},
            {"--skip", &skipped_, "NAME", "Leave out a pass or a rule; may repeat"},
            {"--exact", &exact_, "", "Only rewrites that keep results bit for bit"},
            {"--shape", &shapes_, "NAME=2x3", "Fix an input's shape; may repeat"},
            {"--explain", &explained_, "RULE",
             "Where a rule came closest to matching, and what stopped it; may repeat"},
            {"--verify", &verify_, "",
             "Test every rewrite; if one is wrong or cannot be tested, name it and write nothing"},
            {"--allow-unchecked", &allowsUnchecked_, "",
             "With --verify, list the rewrites that cannot be tested, and go on"},
            {"--trace", &traceFolder_, "DIR",
             "Write DIR/index.html, a page that steps through the rewrites"},
            {"--trace-steps", &tracedSteps_, "N",
             "How many steps of each rule the page draws; the default is 5"},
            dataFlag(dataPath_),
            {"--opset", &opset_, "N",
             "Raise the opset; the default is the input's, and 20 for IR text"},
            {"--list", &list_, "", "List the passes and rules with their source; needs no model"},
        }};
  }

  void run(Console& console) override {
    transforms::OptimizeOptions options{.rules = readRules(rulesFiles_, console),
                                        .extraPasses = console.extensions.passes,
                                        .passes = splitAt(',', passes_),
                                        .exact = exact_};
    for (const std::string& each : skipped_)
      std::ranges::copy(splitAt(',', each), std::back_inserter(options.skip));
    if (!rulesFiles_.empty() && options.rules.rules().empty())
      console.notice(fmt::format("there is no `rule` in {}", join(rulesFiles_, ", ")));
    if (allowsUnchecked_ && !verify_) throw UsageError("--allow-unchecked goes with --verify");
    if (list_) return listPassesAndRules(console, options);
    if (input_.empty()) throw UsageError("IN is required\nSee `nom opt --help`.");
    if (traceFolder_.empty()) return rewrite(console, options, nullptr);

    converters::Trace trace(std::filesystem::path(input_).filename().string(),
                            static_cast<std::size_t>(tracedSteps_));
    for (const rules::StatementInfo& step : transforms::builtInSteps())
      trace.describeRule(step.name, step.place, step.source);
    for (const transforms::Pass& pass : options.extraPasses)
      trace.describeRule(pass.name, "C++", pass.summary, true);
    for (const rules::StatementInfo& rule : options.rules.rules())
      trace.describeRule(rule.name, rule.place, rule.source, true);
    rewrite(console, options, &trace);
  }

 private:
  void saveTrace(Console& console, const converters::Trace* trace) const {
    if (!trace) return;
    const std::string page = (std::filesystem::path(traceFolder_) / "index.html").string();
    console.progress.show("drawing the trace");
    trace->save(page);
    console.json.set("trace", page);
    console.notice("the trace is " + page);
  }

  void rewrite(Console& console, transforms::OptimizeOptions& options, converters::Trace* trace) {
    Explanations explanations(explained_, options);
    repr::NNModule module = readModel(input_, console);
    const Feeds data = readData(dataPath_, module);
    for (const std::string& each : shapes_) {
      const auto [name, shape] = splitAssignment(each, module, "--shape NAME=2x3");
      module.fixInputShape(name, parseShape(shape));
    }
    const OperatorCounts before = countOperators(module);
    repr::Report report = prepareForOpt(module, options, {data, opset_, output_, verify_, trace});
    std::optional<transforms::Verifier> verifier;
    if (verify_) verifier.emplace(module, options, data);
    options.afterPass = [&](std::string_view pass) { explanations.afterPass(pass, module); };

    console.progress.show("rewriting");
    const Stopwatch stopwatch;
    repr::Rewriter rw(module);
    if (trace) rw.addListener(*trace);
    if (verifier) rw.addListener(*verifier);
    try {
      transforms::optimize(rw, options);
    } catch (const rules::RulesAtFault&) {
      saveTrace(console, trace);  // it shows how they loop
      throw;
    }
    for (const auto& [name, count] : rw.report().counts) report.counts[name] += count;
    console.json.set("rewrite_ms", stopwatch.milliseconds());
    saveTrace(console, trace);

    console.progress.show("verifying");
    const auto verification = verifier ? verifier->finish() : transforms::Verification();
    if (verify_) console.json.set("verify", toJson(verification));
    if (!allowsUnchecked_) transforms::requireAllChecked(verification);
    console.progress.show("writing the model");
    declareOutputRanks(module, data, output_);
    if (!output_.empty()) writeModel(module, output_, console);

    const OperatorCounts after = countOperators(module);
    for (const rules::StatementInfo& rule : options.rules.rules())
      report.counts.try_emplace(rule.name, 0);
    console.json.set("fired", toJson(report.counts))
        .set("before", toJson(before))
        .set("after", toJson(after));
    printCounts(console, before, after);
    if (!report.counts.empty()) console.print("\n{:>8}  rule", "fired");
    for (const auto& [name, count] : report.counts) console.print("{:>8}  {}", count, name);
    explanations.report(console, module, report);
    const auto isIdle = [&](const rules::StatementInfo& rule) {
      return report.fired(rule.name) == 0;
    };
    const std::vector<rules::StatementInfo> own = options.rules.rules();
    if (const auto idle = std::ranges::find_if(own, isIdle);
        idle != own.end() && explained_.empty()) {
      console.print("\nTo see why a rule did not fire, add --explain {}.", idle->name);
    }
    if (verify_) reportVerification(console, verification);
    if (output_.empty())
      console.print("\nNothing was written; add -o OUT.onnx to keep the result.");
  }

  std::string input_, output_, passes_, dataPath_, traceFolder_;
  std::vector<std::string> rulesFiles_, skipped_, shapes_, explained_;
  int opset_ = 0, tracedSteps_ = 5;
  bool exact_ = false, verify_ = false, allowsUnchecked_ = false, list_ = false;
};

}  // namespace

std::unique_ptr<Command> optCommand() { return std::make_unique<Opt>(); }

}  // namespace nom::cli
