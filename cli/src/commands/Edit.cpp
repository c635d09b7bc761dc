#include <charconv>

#include "Inputs.h"

namespace nom::cli {
namespace {

/// Cuts at the last `sign`, since the names inside a model may hold any character.
std::pair<std::string, std::string> cutAtLast(char sign, const std::string& text,
                                              std::string_view usage) {
  const std::size_t at = text.rfind(sign);
  if (at == std::string::npos || at == 0 || at + 1 == text.size())
    throw UsageError(fmt::format("'{}' is not of the form {}", text, usage));
  return {text.substr(0, at), text.substr(at + 1)};
}

transforms::EditOptions::Axis parseAxis(const std::string& text) {
  constexpr std::string_view kUsage = "--dynamic INPUT:AXIS=NAME";
  const auto [place, name] = cutAtLast('=', text, kUsage);
  const auto [input, digits] = cutAtLast(':', place, kUsage);
  transforms::EditOptions::Axis axis{input, 0, name};
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), axis.axis);
  if (error != std::errc() || end != digits.data() + digits.size())
    throw UsageError(fmt::format("'{}' is not of the form {}", text, kUsage));
  return axis;
}

class EditCommand final : public Command {
 public:
  Description describe() override {
    return {
        "edit",
        "Cut a model, expose or rename its values, or join it with another",
        "  nom edit model.onnx --output hidden -o head.onnx\n"
        "  nom edit model.onnx --input hidden -o tail.onnx\n"
        "  nom edit model.onnx --expose '*/Softmax_output_0' --rename x=image -o out.onnx\n"
        "  nom edit model.onnx --dynamic x:0=batch -o out.onnx\n"
        "  nom edit head.onnx --then tail.onnx -o whole.onnx",
        {modelFlag(input_),
         {.names = "-o",
          .target = &output_,
          .valueName = "OUT",
          .help = "Where to write the result; it may be IN",
          .isRequired = true},
         {"--input", &options_.inputs, "NAME", "This value becomes an input; may repeat"},
         {"--output", &options_.outputs, "NAME", "The outputs are these values; may repeat"},
         {"--expose", &options_.exposed, "NAME", "One more output, or a glob; may repeat"},
         {"--rename", &renamed_, "OLD=NEW", "Rename a value; may repeat, and all happen at once"},
         {"--dynamic", &dynamic_, "INPUT:AXIS=NAME", "Make a fixed size dynamic; may repeat"},
         {"--then", &next_, "MODEL", "Feed the outputs to this model"},
         {"--connect", &connections_, "OUTPUT=INPUT",
          "With --then, which output feeds which input; may repeat"},
         {"--verify", &verifies_, "", "Run the models, and write nothing unless they agree"},
         dataFlag(dataPath_)}};
  }

  void run(Console& console) override {
    if (!connections_.empty() && next_.empty()) throw UsageError("--connect goes with --then");
    for (const std::string& each : renamed_)
      options_.renamed.push_back(cutAtLast('=', each, "--rename OLD=NEW"));
    for (const std::string& each : dynamic_) options_.dynamic.push_back(parseAxis(each));
    transforms::Connections connections;
    for (const std::string& each : connections_)
      connections.push_back(cutAtLast('=', each, "--connect OUTPUT=INPUT"));

    const repr::NNModule module = readOnnxForm(input_, console);
    std::optional<repr::NNModule> next;
    if (!next_.empty()) next = readOnnxForm(next_, console);
    tasks::Watch watch(console, {.verifies = verifies_,
                                 .data = verifies_ ? readData(dataPath_, module) : Feeds()});
    tasks::edit(watch, module, {options_, next ? &*next : nullptr, connections},
                [&](const repr::NNModule& result) { writeModel(result, output_, console); });
  }

 private:
  std::string input_, output_, next_, dataPath_;
  std::vector<std::string> renamed_, dynamic_, connections_;
  transforms::EditOptions options_;
  bool verifies_ = false;
};

}  // namespace

std::unique_ptr<Command> editCommand() { return std::make_unique<EditCommand>(); }

}  // namespace nom::cli
