#include <filesystem>

#include "Inputs.h"

namespace nom::cli {
namespace {

class PartitionCommand final : public Command {
 public:
  Description describe() override {
    return {
        "partition", "Gather the operators that a target accepts into functions",
        "  nom partition model.onnx --target npu.rules -o parts.onnx\n"
        "  nom partition model.onnx --target npu.rules -o parts.onnx --split regions --verify",
        watch_.after({modelFlag(input_, false),
                      {"--target", &targetFile_, "FILE", "A rules file with `allow` statements"},
                      {"-o,--output", &output_, "OUT", "Where to write the result; it may be IN"},
                      {"--split", &folder_, "DIR", "Also write each region as a model of its own"},
                      dataFlag(dataPath_)})};
  }

  void run(Console& console) override {
    const rules::RuleSet target = readRules(
        targetFile_.empty() ? std::vector<std::string>() : std::vector{targetFile_}, console);
    std::vector<transforms::Region> unused;
    if (!watch_.start(console, tasks::partitionPipeline(target, unused), input_)) return;
    if (targetFile_.empty()) throw UsageError("--target is required; --help lists the arguments");
    repr::NNModule module = readOnnxForm(input_, console);
    tasks::Watch watch = watch_.on(console, readData(dataPath_, module));
    const auto keep = [&](const std::vector<transforms::Region>& regions) {
      if (!folder_.empty()) std::filesystem::create_directories(folder_);
      if (!output_.empty()) writeModel(module, output_, console);
      if (folder_.empty()) return;
      for (const transforms::Region& region : regions) {
        writeModel(region.model,
                   std::filesystem::path(folder_) / (tasks::shortNameOf(region) + ".onnx"),
                   console);
      }
    };
    tasks::partition(watch, module, target, watch_.skipped(), keep);
    if (output_.empty() && folder_.empty())
      console.print("\nNothing was written; add -o OUT.onnx to keep the result.");
  }

 private:
  std::string input_, targetFile_, output_, folder_, dataPath_;
  WatchFlags watch_;
};

}  // namespace

std::unique_ptr<Command> partitionCommand() { return std::make_unique<PartitionCommand>(); }

}  // namespace nom::cli
