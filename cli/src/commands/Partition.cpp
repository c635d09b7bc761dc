#include <filesystem>

#include "Inputs.h"
#include "Reports.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Targets.h"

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
    std::vector<transforms::Region> regions;
    transforms::Pipeline pipeline{.passes = {{"partition", "make a function of each largest region",
                                              [&](repr::Rewriter& rw) {
                                                std::vector<transforms::Region> made =
                                                    transforms::partition(rw, target);
                                                if (regions.empty()) regions = std::move(made);
                                              },
                                              true}},
                                  .rules = target};
    for (const std::string& name : watch_.skipped()) pipeline.leaveOut(name);
    if (!watch_.start(console, pipeline, input_)) return;
    if (targetFile_.empty()) throw UsageError("--target is required; --help lists the arguments");
    repr::NNModule module = readOnnxForm(input_, console);
    watch_.run(console, pipeline, module, readData(dataPath_, module));
    watch_.verify(console);

    console.progress.show("writing the model");
    if (!folder_.empty()) std::filesystem::create_directories(folder_);
    if (!output_.empty()) writeModel(module, output_, console);
    std::vector<Json> rows;
    for (const auto& [name, model] : regions) {
      const std::string shortName = name.substr(name.rfind(':') + 1);
      if (!folder_.empty())
        writeModel(model, (std::filesystem::path(folder_) / (shortName + ".onnx")).string(),
                   console);
      const OperatorCounts counts = countOperators(model);
      console.print("{}: {}", shortName, join(counts, ", ", [](const auto& each) {
                      return fmt::format("{} {}", each.second, each.first);
                    }));
      printInterface(console, model,
                     rows.emplace_back().set("name", name).set("operators", toJson(counts)), 2);
    }
    OperatorCounts outside = countOperators(module);
    std::erase_if(outside, [](const auto& each) {
      return each.first.starts_with(transforms::kRegionDomain);
    });
    console.json.set("regions", rows).set("outside", toJson(outside));
    console.print("\n{}, and {} outside them", plural(regions.size(), "region"),
                  plural(totalOf(outside), "operator"));
    for (const auto& [name, count] : outside) console.print("{:>8}  {}", count, name);
    watch_.reportVerification(console);
    if (output_.empty() && folder_.empty())
      console.print("\nNothing was written; add -o OUT.onnx to keep the result.");
  }

 private:
  std::string input_, targetFile_, output_, folder_, dataPath_;
  Watch watch_;
};

}  // namespace

std::unique_ptr<Command> partitionCommand() { return std::make_unique<PartitionCommand>(); }

}  // namespace nom::cli
