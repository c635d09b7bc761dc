#include "npy/Npy.h"

#include <cstdlib>

#include "Fuzz.h"
#include "onnx/Tensors.h"

using namespace nom;
using namespace nom::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto tensor = unlessRefused([&] { return npy::decode(charsOf(data, size)); });
  if (!tensor) return 0;
  elementsToString(*tensor, 6);
  const TensorData again = npy::decode(npy::encodeHeader(*tensor).append(onnx::charsOf(*tensor)));
  if (again != *tensor) std::abort();
  return 0;
}
