// Eager arrays on the stand-in.
#include "../runtime/Arrays.h"
#include "Harness.h"

namespace nom::test {
namespace {

/// Kernels would otherwise keep the stand-in's context beyond their test.
struct WithArrays : OnStandIn {
  ~WithArrays() { releaseKernels(); }
};

Array onDevice(const Array& array) { return array.to(Device::Cuda); }

TEST_SUITE_BEGIN("cuda stand-in");

TEST_CASE_FIXTURE(WithArrays, "an array stays on the device until it is read") {
  const Array host = noise({4, 4}, 1, DType::Float32), x = onDevice(host);
  const stand_in::Counts before = standInCountsNow();
  const Array y = reshape(matmul(x, x) + x, {2, 8});
  CHECK(standInCountsNow().downloads == before.downloads);
  CHECK(y.device() == Device::Cuda);
  CHECK(gap(y.to(Device::Cpu), reshape(matmul(host, host) + host, {2, 8}), 1e-5) == "");
  CHECK_IS(argmax(onDevice(array<float>({1, 2})), 0), "i64[] on cuda 1");
  CHECK_FAILS(x + host, "Add(f32[4,4] on cuda, f32[4,4]): they are on different devices");
}

TEST_CASE_FIXTURE(WithArrays, "addcdiv is one kernel, with its broadcasts and conversions") {
  const Array self = noise({3, 4}, 1, DType::Float32), t1 = array<int>({1, 2, 3}, {3, 1});
  const Array t2 = noise({4}, 2, DType::Float32), result = onDevice(self);
  const stand_in::Counts before = standInCountsNow();
  result.addcdiv_(onDevice(t1), onDevice(t2), 0.5);
  CHECK(standInCountsNow().launches - before.launches == 1);
  CHECK(gap(result, addcdiv(self, t1, t2, 0.5), 0) == "");
}

TEST_CASE_FIXTURE(WithArrays, "jit fuses on the device, and a gradient comes back from it") {
  const Array host = array<float>({1, 2, 3, 4}), x = onDevice(host);
  const auto cube = jit([](const Array& a) { return a * a * a; });
  cube(x);
  const stand_in::Counts before = standInCountsNow();
  const Array y = cube(x);
  const stand_in::Counts after = standInCountsNow();
  CHECK(after.launches - before.launches == 1);
  CHECK(after.uploads + after.downloads == before.uploads + before.downloads);
  CHECK_IS(y, "f32[4] on cuda [1, 8, 27, 64]");
  CHECK_IS(vjp([&](const Array& a) { return onDevice(a) * x; }, host).second(x),
           "f32[4] [1, 4, 9, 16]");
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
