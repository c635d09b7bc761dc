#include <charconv>

#include "Inputs.h"
#include "nomnigraph/Internal/Text.h"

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
    const rules::RuleSet own = readRules(rulesFiles_, console);
    tasks::OptimizeRequest request{.options = {.rules = own,
                                               .extraPasses = console.extensions.passes,
                                               .passes = splitAt(',', passes_),
                                               .skip = watch_.skipped(),
                                               .exact = exact_,
                                               .foldLimit = static_cast<std::size_t>(foldLimit_),
                                               .opset = opset_,
                                               .target = readTarget(own)},
                                   .explained = explained_,
                                   .toFloat16 = float16_,
                                   .isForOnnx = output_.ends_with(".onnx")};
    if (!rulesFiles_.empty() && own.rules().empty())
      console.notice(fmt::format("there is no `rule` in {}", join(rulesFiles_, ", ")));
    if (!watch_.start(console, request.pipeline(), input_)) return;

    repr::NNModule module = readModel(input_, console);
    tasks::Watch watch = watch_.on(console, readData(dataPath_, module));
    for (const std::string& each : shapes_) {
      const auto [name, shape] = splitAssignment(each, module, "--shape NAME=2x3");
      request.shapes.emplace_back(name, parseShape(shape));
    }
    tasks::optimize(watch, module, request, [&] {
      if (!output_.empty()) writeModel(module, output_, console);
    });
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
  WatchFlags watch_;
};

}  // namespace

std::unique_ptr<Command> optCommand() { return std::make_unique<Opt>(); }

}  // namespace nom::cli
