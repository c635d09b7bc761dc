// seeds FOLDER FILE...: fills FOLDER/TARGET with the rules and the IR text that the files hold,
// with that text as ONNX, with a one-operator model for each standard operator, and with small
// arrays.
#include <filesystem>
#include <iostream>
#include <span>

#include "Fuzz.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::fuzz {
namespace {

namespace fs = std::filesystem;

void add(const fs::path& folder, std::string_view seed) {
  writeFile(folder / fmt::format("seed-{:x}", std::hash<std::string_view>()(seed)), seed);
}

void addModel(const fs::path& corpus, std::string_view text) {
  add(corpus / "ir", text);
  using namespace converters;
  if (const auto bytes = unlessRefused([&] { return serializeOnnx(parseIrText(text)); }))
    add(corpus / "onnx", *bytes);
}

/// Each part from `start` to the nearest of `ends`.
std::vector<std::string_view> partsOf(std::string_view text, std::string_view start,
                                      std::initializer_list<std::string_view> ends) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; (at = text.find(start, at)) != std::string_view::npos; ++at) {
    std::string_view part = text.substr(at, 4096);
    for (const std::string_view end : ends) part = part.substr(0, part.find(end));
    parts.push_back(part);
  }
  return parts;
}

void addTexts(const fs::path& corpus, const fs::path& path) {
  const FileBytes file = mapFile(path);
  for (const std::string_view text : partsOf(file.bytes, "graph(%", {")\";", ")\")", "```"}))
    addModel(corpus, text);
  const std::string_view quote = path.extension() == ".cpp" ? "\"" : "```";
  // These go on to the statements that use them.
  for (const std::string_view start : {"pattern ", "allow "}) {
    for (const std::string_view text : partsOf(file.bytes, start, {quote, "\n\n\n", "\n#"}))
      add(corpus / "rules", text);
  }
  for (const std::string_view start : {"approx rule ", "rule ", "op ", "grad "}) {
    for (const std::string_view text :
         partsOf(file.bytes, start, {quote, "\n\n", "\nrule", "\napprox", "\ngrad", "\\n"})) {
      if (text.find('=') != std::string_view::npos) add(corpus / "rules", text);
    }
  }
}

/// Operands and attributes by their kinds; the fuzzer finds the values that fit.
void addOperator(const fs::path& corpus, const repr::OpDef& def) {
  const std::string operands = join(def.operands, ", ", [](const repr::OperandDef& operand) {
    return operand.role == repr::OperandDef::Role::Shared ? "%x" : "%k";
  });
  addModel(corpus, fmt::format("graph(%x : Float(1, 2, n, 4)):\n"
                               "  %k = onnx::Constant[value=Long(1){{1}}]()\n"
                               "  %y = onnx::{}({})\n  return (%y)\n"
                               "with model[opset={}, ir_version=12]\n",
                               def.name, operands, std::max(def.since, 24)));
}

void addArrays(const fs::path& folder) {
  for (const DType dtype : {DType::Bool, DType::Float16, DType::Int64}) {
    for (const Shape& shape : {Shape{}, Shape{2, 3}}) {
      const std::vector<std::byte> zeros(sizeOf(dtype) * elementCount(shape));
      converters::saveTensor({"", TensorData::copyOf(dtype, shape, zeros)},
                             folder / fmt::format("{}-{}.npy", toString(dtype), shape.size()));
    }
  }
}

}  // namespace
}  // namespace nom::fuzz

int main(int argc, char** argv) try {
  using namespace nom;
  if (argc < 2) throw Error("usage: seeds FOLDER FILE...");
  const std::filesystem::path corpus = argv[1];
  for (const char* target : {"onnx", "ir", "rules", "npy"})
    std::filesystem::create_directories(corpus / target);
  for (const char* path : std::span(argv + 2, argv + argc)) fuzz::addTexts(corpus, path);
  for (const auto& def : repr::Registry::standard().operators()) fuzz::addOperator(corpus, *def);
  fuzz::addArrays(corpus / "npy");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
