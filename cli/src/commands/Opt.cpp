#include <algorithm>
#include <charconv>

#include "Inputs.h"
#include "Reports.h"
#include "Script.h"
#include "Watch.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Internal/Text.h"

#include "Half.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::cli {
namespace {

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

void suggestOpset(Console& console, const transforms::NewerOpset& newer) {
  if (newer.opset == 0) return;
  console.print("\nA newer opset would allow {}: add --opset {}.", join(newer.operators, ", "),
                newer.opset);
  console.json.set("newer_opset", static_cast<std::size_t>(newer.opset));
}

class Opt final : public Command {
 public:
  Description describe() override {
    return {"opt", "Rewrite a model, and report what changed",
            "  nom opt model.onnx -o smaller.onnx\n"
            "  nom opt model.onnx --rules my.rules --passes clean,rules -o out.onnx\n"
            "  nom opt model.onnx --rules my.rules --explain my_rule --verify\n"
            "  nom opt model.onnx --rules my.rules --trace trace\n"
            "  nom opt model.onnx --shape x=1x3x224x224 --exact -o fixed.onnx",
            watch_.after({
                modelFlag(input_, false),
                {"-o,--output", &output_, "OUT", "Where to write the result; it may be IN"},
                rulesFlag(rulesFiles_),
                {"--passes", &passes_, "A,B",
                 "These passes, or none; the default is clean,rules,simplify"},
                {"--exact", &exact_, "", "Only rewrites that keep results bit for bit"},
                {"--shape", &shapes_, "NAME=2x3", "Fix an input's shape; may repeat"},
                {"--explain", &explained_, "RULE",
                 "Where a rule came closest to matching, and what stopped it; may repeat"},
                dataFlag(dataPath_),
                {"--opset", &opset_, "N",
                 "Raise or lower the opset; the default is the input's, and 20 for IR text"},
                {"--target", &targetFile_, "FILE",
                 "Leave only what the `allow` statements of this rules file accept"},
                {"--float16", &float16_, "",
                 "Weights and arithmetic in float16, but for what would overflow or vanish"},
                {"--fold-limit",
                 &foldLimit_,
                 "BYTES",
                 "Fold results up to this size even where the file grows",
                 {},
                 0},
            })};
  }

  void run(Console& console) override {
    transforms::OptimizeOptions options{.rules = readRules(rulesFiles_, console),
                                        .extraPasses = console.extensions.passes,
                                        .passes = splitAt(',', passes_),
                                        .skip = watch_.skipped(),
                                        .exact = exact_,
                                        .foldLimit = static_cast<std::size_t>(foldLimit_),
                                        .opset = opset_};
    if (exact_ && float16_) throw UsageError("--exact and --float16 do not go together");
    const std::optional<rules::RuleSet> target = readTarget(options.rules);
    // The target's guards may ask for float16, so it has its turn after that.
    if (!float16_) options.target = target;
    if (!rulesFiles_.empty() && options.rules.rules().empty())
      console.notice(fmt::format("there is no `rule` in {}", join(rulesFiles_, ", ")));
    transforms::Pipeline pipeline = transforms::optimizePipeline(options);
    if (!watch_.start(console, pipeline, input_)) return;
    for (const transforms::Pass& pass : options.extraPasses) {
      if (watch_.trace()) watch_.trace()->describeRule(pass.name, "C++", pass.summary, true);
    }

    Explanations explanations(explained_, options);
    repr::NNModule module = readModel(input_, console);
    const Feeds data = readData(dataPath_, module);
    for (const std::string& each : shapes_) {
      const auto [name, shape] = splitAssignment(each, module, "--shape NAME=2x3");
      module.fixInputShape(name, parseShape(shape));
    }
    const OperatorCounts before = countOperators(module);
    const int opsetBefore = module.opset;
    repr::Report report =
        prepareForOpt(module, options, {data, opset_, output_, watch_.verifies(), watch_.trace()});
    pipeline.afterPass = [&](std::string_view pass) { explanations.afterPass(pass, module); };

    console.progress.show("rewriting");
    const auto runWatched = [&](const transforms::Pipeline& passes, bool keepsResults) {
      for (const auto& [name, count] :
           watch_.run(console, passes, module, data, keepsResults).counts)
        report.counts[name] += count;
      watch_.verify(console);
    };
    runWatched(pipeline, true);
    transforms::Float16Report halves;
    if (float16_) {
      console.progress.show("converting to float16");
      runWatched({{{"float16", "",
                    [&](repr::Rewriter& rw) { halves = transforms::convertToFloat16(rw, data); }}}},
                 false);
      requireSoundHalves(halves, watch_.verifies());
    }
    if (float16_ && target) {
      transforms::OptimizeOptions fitting = options;
      fitting.target = target;
      fitting.passes = {"simplify"};
      runWatched(transforms::optimizePipeline(fitting), true);
    }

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
    if (float16_) reportHalves(console, halves, !data.empty());
    if (!exact_ && !target && module.opset >= opsetBefore &&
        std::ranges::count(pipeline.passes, "simplify", &transforms::Pass::name) > 0)
      suggestOpset(console, transforms::gainsOfNewerOpset(module, options.skip));
    reportUnknown(console, module);
    watch_.reportVerification(console);
    if (output_.empty())
      console.print("\nNothing was written; add -o OUT.onnx to keep the result.");
  }

 private:
  /// Its statements may use the operators of the user's.
  std::optional<rules::RuleSet> readTarget(const rules::RuleSet& own) const {
    if (targetFile_.empty()) return std::nullopt;
    rules::RuleSet target(own.registry());
    target.load(targetFile_);
    return target;
  }

  std::string input_, output_, passes_, dataPath_, targetFile_;
  std::vector<std::string> rulesFiles_, shapes_, explained_;
  int opset_ = 0, foldLimit_ = transforms::kFoldLimit;
  bool exact_ = false, float16_ = false;
  Watch watch_;
};

}  // namespace

std::unique_ptr<Command> optCommand() { return std::make_unique<Opt>(); }

}  // namespace nom::cli
