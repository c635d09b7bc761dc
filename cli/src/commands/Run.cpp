#include <algorithm>
#include <cmath>
#include <limits>

#include "Inputs.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

Json summarize(const std::string& name, const TensorData& data, Console& console) {
  double least = std::numeric_limits<double>::infinity(), most = -least, sum = 0;
  std::int64_t nans = 0;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    const double value = data.doubleAt(index);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
  }
  Json json;
  json.set("name", name)
      .set("dtype", toString(data.dtype()))
      .set("shape", data.shape())
      .set("nans", nans);
  std::string range;
  if (data.size() > nans) {
    const double mean = sum / static_cast<double>(data.size() - nans);
    json.set("min", least).set("max", most).set("mean", mean);
    range = fmt::format("  min {:.6g}  mean {:.6g}  max {:.6g}", least, mean, most);
  }
  console.print("{}: {}{}{}\n  {}", name, toString(data), range,
                nans == 0 ? "" : fmt::format("  NaN {}", nans), elementsToString(data, 6));
  return json;
}

class Run final : public Command {
 public:
  Description describe() override {
    return {"run", "Run a model, with its pointwise operators fused",
            "  nom run model.onnx --input x=x.npy\n"
            "  nom run model.onnx --data test_data_set_0 --out-dir results\n"
            "  nom run model.onnx --input x=x.npy --device cuda\n"
            "  nom run model.onnx --dump-kernels kernels    (without inputs, nothing is run)",
            flags_.flags()};
  }

  void run(Console& console) override {
    const CompileOptions options = flags_.compileOptions(console);
    if (!flags_.watch.start(console, compilePipeline(options), flags_.model)) return;
    Feeds feeds;
    const repr::NNModule module = flags_.readRunnable(options, console, feeds);
    console.doing("compiling");
    if (!flags_.kernelFolder.empty()) {
      const std::vector<std::string> files = flags_.dumpKernels(module, options);
      console.json.set("kernel_files", files);
      console.print("wrote {} to {}", plural(files.size(), "kernel"), flags_.kernelFolder);
      if (flags_.inputs.empty() && flags_.dataPath.empty() && flags_.outputFolder.empty()) return;
    }
    tasks::Watch watch = flags_.watch.on(console, feeds);
    const Executable executable = tasks::compile(watch, module, options);
    console.doing("running");
    const std::vector<TensorData> outputs = executable.run(feeds);
    flags_.writeOutputs(module, outputs);
    if (!flags_.outputFolder.empty() && !console.wantsJson) return watch.reportVerification();

    std::vector<Json> summaries;
    for (const repr::NodeRef output : module.outputs()) {
      summaries.push_back(summarize(repr::nn::getName(output), outputs[summaries.size()], console));
    }
    console.json.set("outputs", summaries);
    watch.reportVerification();
  }

 private:
  RunFlags flags_;
};

}  // namespace

std::unique_ptr<Command> runCommand() { return std::make_unique<Run>(); }

}  // namespace nom::cli
