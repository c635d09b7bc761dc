#include "Harness.h"
#include "nomnigraph/Runtime/Executable.h"

using namespace nom;
using namespace nom::test;

TEST_CASE("a build without the toolkit refuses the device, and says how to get it") {
  CHECK_FAILS(compile(moduleOf("x f32[4]", "Tanh(x)"), {.device = Device::Cuda}), "-Dcuda=enabled");
}
