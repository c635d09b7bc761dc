#include <filesystem>

#include "Inputs.h"
#include "Script.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::cli {
namespace {

using namespace repr;

/// Lists a few of the values from `first` on. The JSON has them all.
void listValues(Console& console, const char* title, const std::string& key,
                const std::vector<NodeRef>& values, std::size_t first) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> names;
  for (std::size_t index = first; index < values.size(); ++index) {
    if (names.size() < kMostShown) {
      console.print("  {:<12} {} {}", names.empty() ? title : "", nn::getName(values[index]),
                    toString(nn::getType(values[index])));
    }
    names.push_back(nn::getName(values[index]));
  }
  if (names.size() > kMostShown)
    console.print("  {:<12} and {} more", "", names.size() - kMostShown);
  console.json.set(key, names);
}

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
    NNModule module = readModel(input_, console);
    const Feeds data = readData(dataPath_, module);
    if (module.info.irVersion == 0) {
      prepareForOpt(module, {.rules = options_.rules},
                    {data, options_.opset, output_, watch_.verifies(), watch_.trace()});
      declareOutputRanks(module, data, output_);
    }

    options_.runner = [&](transforms::Pipeline& pipeline, NNModule& copy) {
      console.json.set("fired", toJson(watch_.run(console, pipeline, copy, data).counts));
      watch_.verify(console);
    };
    console.progress.show("differentiating");
    const std::size_t before = totalOf(countOperators(module));
    console.json.set("forward_nodes", before);
    if (backward_.empty()) {
      const NNModule joint = withGradients(module, options_);
      save(console, joint, output_, "nodes", before);
      listValues(console, "new inputs", "inputs", joint.inputs(), module.inputs().size());
      listValues(console, "gradients", "gradients", joint.outputs(), module.outputs().size());
      return conclude(console, module, joint);
    }
    const Gradient pair = splitGradients(module, options_);
    // OUT may be IN, so it is the one that stays if the other cannot be written.
    save(console, pair.df, backward_, "backward_nodes", before);
    listValues(console, "inputs", "inputs", pair.df.inputs(), 0);
    listValues(console, "gradients", "gradients", pair.df.outputs(), 0);
    save(console, pair.f, output_, "nodes", before);
    listValues(console, "new outputs", "saved", pair.f.outputs(), pair.f_real_outputs);
    conclude(console, module, pair.f);
  }

 private:
  static void save(Console& console, const NNModule& module, const std::string& path,
                   const std::string& key, std::size_t before) {
    console.progress.show("writing the model");
    writeModel(module, path, console);
    const std::size_t nodes = totalOf(countOperators(module));
    console.print("{}: {} operators; the model has {}", path, nodes, before);
    console.json.set(key, nodes);
  }

  void conclude(Console& console, const NNModule& module, const NNModule& result) const {
    watch_.reportVerification(console);
    console.json.set("opset", std::int64_t{result.opset});
    if (options_.opset == 0 && result.opset != module.opset) {
      console.notice(fmt::format("the opset rose from {} to {}, which the gradient needs",
                                 module.opset, result.opset));
    }
  }

  std::string input_, output_, backward_, dataPath_;
  std::vector<std::string> rulesFiles_;
  GradOptions options_;
  Watch watch_;
};

}  // namespace

std::unique_ptr<Command> gradCommand() { return std::make_unique<Grad>(); }

}  // namespace nom::cli
