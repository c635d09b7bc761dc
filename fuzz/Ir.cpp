#include "Fuzz.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"

using namespace nom::converters;
using namespace nom::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto module = unlessRefused([&] { return parseIrText(charsOf(data, size)); });
  if (!module) return 0;
  if (const auto text = unlessRefused([&] { return printIrText(*module); })) parseIrText(*text);
  unlessRefused([&] { return serializeOnnx(*module); });
  return 0;
}
