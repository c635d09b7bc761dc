#include <filesystem>

#include "Inputs.h"

namespace nom::cli {
namespace {

class Grad final : public Command {
 public:
  Description describe() override {
    return {
        "grad", "Write a model that computes outputs and gradients",
        "  nom grad model.onnx -o grad.onnx\n"
        "  nom grad model.onnx -o grad.onnx --wrt x --wrt 'encoder.*.bias' --of loss\n"
        "  nom grad model.onnx -o step.onnx --weights --feed-weights\n"
        "  nom grad model.onnx -o forward.onnx --split backward.onnx",
        watch_.after({
            modelFlag(input_, false),
            {"-o,--output", &output_, "OUT", "Where to write the result; it may be IN"},
            {"--wrt", &options_.wrt, "NAME",
             "An input or weight, or a glob; may repeat. The default is every floating-point "
             "input"},
            {"--weights", &options_.wrtWeights, "", "With respect to all weights"},
            {"--of", &options_.of, "NAME",
             "An output that gets a cotangent, or a glob; may repeat. The default is all"},
            {"--feed-weights", &options_.feedWeights, "",
             "Make the weights that get a gradient inputs, with their values as defaults"},
            {"--split", &backward_, "BACKWARD",
             "Write the forward graph to OUT, and the backward graph here"},
            rulesFlag(rulesFiles_),
            {"--opset", &options_.opset, "N",
             "Write this opset; the default is the oldest that the model and its gradient allow"},
            dataFlag(dataPath_),
        })};
  }

  void run(Console& console) override {
    options_.rules = readRules(rulesFiles_, console);
    options_.skip = watch_.skipped();
    if (!watch_.start(console, gradientPipeline(options_), input_)) return;
    if (output_.empty()) throw UsageError("--output is required; --help lists the arguments");
    const auto place = [](const std::string& path) {
      return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    };
    if (!backward_.empty() && place(backward_) == place(output_))
      throw UsageError("--split needs a file other than OUT");
    repr::NNModule module = readModel(input_, console);
    tasks::Watch watch = watch_.on(console, readData(dataPath_, module));
    tasks::grad(watch, module, {options_, !backward_.empty(), output_.ends_with(".onnx")},
                [&](const repr::NNModule& result, bool isBackward) {
                  writeModel(result, isBackward ? backward_ : output_, console);
                  return isBackward ? backward_ : output_;
                });
  }

 private:
  std::string input_, output_, backward_, dataPath_;
  std::vector<std::string> rulesFiles_;
  GradOptions options_;
  WatchFlags watch_;
};

}  // namespace

std::unique_ptr<Command> gradCommand() { return std::make_unique<Grad>(); }

}  // namespace nom::cli
