#include "Inputs.h"

namespace nom::cli {
namespace {

class Info final : public Command {
 public:
  Description describe() override {
    return {"info",
            "Describe a model: inputs, outputs, operators, weights",
            "  nom info model.onnx\n  nom info model.onnx --json",
            {modelFlag(input_)}};
  }

  void run(Console& console) override { tasks::describeModel(console, readModel(input_, console)); }

 private:
  std::string input_;
};

}  // namespace

std::unique_ptr<Command> infoCommand() { return std::make_unique<Info>(); }

}  // namespace nom::cli
