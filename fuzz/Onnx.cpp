#include "nomnigraph/Converters/Onnx.h"

#include "Fuzz.h"
#include "nomnigraph/Converters/TorchScript.h"

using namespace nom::converters;
using namespace nom::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto module = unlessRefused([&] { return parseOnnx(std::string(charsOf(data, size))); });
  if (!module) return 0;
  if (const auto bytes = unlessRefused([&] { return serializeOnnx(*module); })) parseOnnx(*bytes);
  unlessRefused([&] { return printIrText(*module); });
  return 0;
}
