#include <charconv>
#include <cmath>

#include "Inputs.h"

namespace nom::cli {
namespace {

class CompareCommand final : public Command {
 public:
  Description describe() override {
    return {"compare",
            "Run two models, and show where they start to differ",
            "  nom compare model.onnx optimized.onnx --data inputs.npz\n  nom compare model.onnx "
            "half.onnx --tolerance 0.02",
            {{.names = "A",
              .target = &first_,
              .help = "The model that is taken to be right",
              .isRequired = true},
             {.names = "B", .target = &second_, .help = "The other", .isRequired = true},
             dataFlag(dataPath_),
             {"--tolerance", &tolerance_, "X",
              "The relative error up to which two values agree; the default is 0.001"}}};
  }

  void run(Console& console) override {
    double tolerance = 0;
    const auto [end, error] =
        std::from_chars(tolerance_.data(), tolerance_.data() + tolerance_.size(), tolerance);
    if (error != std::errc() || end != tolerance_.data() + tolerance_.size() || !(tolerance >= 0) ||
        std::isinf(tolerance))
      throw UsageError(
          fmt::format("'{}' is no tolerance: write a number such as 0.01", tolerance_));
    const repr::NNModule a = readOnnxForm(first_, console), b = readOnnxForm(second_, console);
    const std::string difference = tasks::compare(console, a, b, readData(dataPath_, a), tolerance);
    if (!difference.empty()) throw Error(difference);
  }

 private:
  std::string first_, second_, dataPath_, tolerance_ = "1e-3";
};

}  // namespace

std::unique_ptr<Command> compareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace nom::cli
