#include "Fuzz.h"
#include "npy/Npy.h"

using namespace nom;
using namespace nom::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto arrays = unlessRefused([&] { return npy::decodeArchive(charsOf(data, size)); });
  if (!arrays) return 0;
  for (const converters::NamedTensor& each : *arrays) elementsToString(each.data, 6);
  return 0;
}
