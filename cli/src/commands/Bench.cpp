#include "Inputs.h"

namespace nom::cli {
namespace {

class Bench final : public Command {
 public:
  Description describe() override {
    Description description{
        "bench", "Time a model, and list its costliest kernels",
        "  nom bench model.onnx                  (on made-up inputs)\n"
        "  nom bench model.onnx --data test_data_set_0 --threads 1 --repeat 100\n"
        "  nom bench model.onnx --no-fuse --json",
        flags_.flags()};
    description.flags.push_back(
        {"--repeat", &repeat_, "N", "Timed runs; the default is half a second's worth"});
    description.flags.push_back(
        {"--top", &top_, "N", "How many kernels to list; the default is 12"});
    return description;
  }

  void run(Console& console) override {
    const CompileOptions options = flags_.compileOptions(console);
    if (!flags_.watch.start(console, compilePipeline(options), flags_.model)) return;
    Feeds given;
    const repr::NNModule module = flags_.readRunnable(options, console, given);
    flags_.dumpKernels(module, options);
    tasks::Watch watch = flags_.watch.on(console, std::move(given));
    tasks::bench(
        watch, module, {options, repeat_, top_},
        [&](const std::vector<TensorData>& outputs) { flags_.writeOutputs(module, outputs); });
  }

 private:
  RunFlags flags_;
  int repeat_ = 0, top_ = 12;
};

}  // namespace

std::unique_ptr<Command> benchCommand() { return std::make_unique<Bench>(); }

}  // namespace nom::cli
