// What only the stand-in can show: copies, allocations and compilations, and a driver's failures.
#include <fmt/core.h>

#include "Harness.h"
#include "Models.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Runtime/Executable.h"

using namespace nom;
using namespace nom::repr;
using namespace nom::test;

namespace {

Executable onDevice(const NNModule& module) { return compile(module, {.device = Device::Cuda}); }

NNModule smallModel() { return moduleOf("x f32[N,N]", "Neg(MatMul(x, x))"); }

void compileAndRun(std::int64_t size = 4) {
  const NNModule module = smallModel();
  onDevice(module).run(randomFeeds(module, {{size, size}}));
}

}  // namespace

TEST_SUITE_BEGIN("cuda stand-in");

TEST_CASE_FIXTURE(OnStandIn,
                  "a run copies only inputs and outputs, and a second allocates nothing") {
  const NNModule module = demo::lstmCell(Dim::named("N"), 6, 8);
  const Executable executable = onDevice(module);
  const stand_in::Counts compiled = standInCountsNow();
  for (const std::int64_t batch : {1, 2, 7, 300}) {
    const Feeds feeds = randomFeeds(module, {{batch, 6}, {batch, 8}, {batch, 8}});
    executable.run(feeds);
    const stand_in::Counts before = standInCountsNow();
    CHECK(difference(executable.run(feeds), evaluate(module, feeds), 1e-5) == "");
    const stand_in::Counts after = standInCountsNow();
    CHECK(after.uploads - before.uploads == 3);
    CHECK(after.downloads - before.downloads == 2);
    CHECK(after.products - before.products == 2);
    CHECK(after.launches - before.launches <= 2);
    CHECK(after.packedLaunches - before.packedLaunches == after.launches - before.launches);
    CHECK(after.allocations == before.allocations);
    CHECK(after.compilations == compiled.compilations);
    CHECK(after.wideLaunches == compiled.wideLaunches);
  }
}

TEST_CASE_FIXTURE(OnStandIn, "reading or changing a shape downloads nothing") {
  const NNModule module =
      moduleOf("x f32[...]",
               "MatMul(Reshape(MatMul(x, x), [2, -1]), Reshape(x, [-1, 2])), Shape(MatMul(x, x))");
  const Feeds feeds = randomFeeds(module, {{4, 4}});
  const Executable executable = onDevice(module);
  const stand_in::Counts before = standInCountsNow();
  CHECK(difference(executable.run(feeds), evaluate(module, feeds), 1e-5) == "");
  CHECK(standInCountsNow().downloads - before.downloads == 1);
  CHECK(standInCountsNow().uploads - before.uploads == 1);
}

TEST_CASE_FIXTURE(OnStandIn,
                  "a kernel is compiled once for each architecture, and again if damaged") {
  const Scratch scratch;
  set("NOM_CACHE_DIR", scratch / "cache");
  const auto cubinsOfRun = [] {
    const std::int64_t before = standInCountsNow().cubins;
    compileAndRun();
    return standInCountsNow().cubins - before;
  };
  CHECK(cubinsOfRun() == 2);  // for sm_80 and for sm_90
  CHECK(cubinsOfRun() == 0);
  for (const auto& entry : std::filesystem::directory_iterator(scratch / "cache/cuda"))
    std::filesystem::resize_file(entry, entry.file_size() - 100);
  CHECK(cubinsOfRun() == 2);
  CHECK(cubinsOfRun() == 0);
  set("STAND_IN_ARCHITECTURE", "80");
  CHECK(cubinsOfRun() == 2);
}

TEST_CASE_FIXTURE(OnStandIn, "the compiler keeps packs of any type in single 128-bit moves") {
  const Scratch scratch;
  set("NOM_CACHE_DIR", scratch / "cache");
  for (const std::string dtype : {"i8", "f16", "f32"}) {
    const std::int64_t before = standInCountsNow().packedCubins;
    onDevice(moduleOf("x " + dtype + "[N]", "Neg(x)"));
    CHECK_MESSAGE(standInCountsNow().packedCubins - before == 2, dtype);
  }
}

TEST_CASE_FIXTURE(OnStandIn, "each thing that is missing or too old has its own error") {
  const auto errorWith = [](const std::string& variable, const std::string& value) {
    Environment environment;
    environment.set(variable, value);
    return errorOf([] { compileAndRun(); });
  };
  CHECK_HAS(errorWith("NOM_CUDA_DRIVER", "./none.so"),
            "the NVIDIA driver was not found (./none.so");
  CHECK_HAS(errorWith("NOM_CUDA_DRIVER", "libm.so.6"), "has no function cuDriverGetVersion");
  CHECK_HAS(errorWith("NOM_NVRTC", "./none.so"), "NVRTC, of the CUDA Toolkit, was not found");
  CHECK_HAS(errorWith("NOM_CUBLAS", "./none.so"), "cuBLAS, of the CUDA Toolkit, was not found");
  CHECK_HAS(errorWith("STAND_IN_DEVICES", "0"), "there is no CUDA device");
  CHECK_HAS(errorWith("STAND_IN_VERSION", "11080"), "driver is too old: it supports CUDA 11.8");
  CHECK_HAS(errorWith("STAND_IN_ARCHITECTURE", "35"),
            "no longer compiles for a stand-in for a GPU, which is sm_35");
  if (onDevice(smallModel()).describeMachine().find("NVRTC 12") == std::string::npos)
    CHECK_HAS(errorWith("STAND_IN_VERSION", "12040"), "driver is too old for NVRTC");
}

TEST_CASE_FIXTURE(OnStandIn, "a full device is an error that the executable outlives") {
  set("STAND_IN_MEMORY", "40000");
  const NNModule module = smallModel();
  const Executable executable = onDevice(module);
  const auto run = [&](std::int64_t size) {
    const Feeds feeds = randomFeeds(module, {{size, size}});
    return difference(executable.run(feeds), evaluate(module, feeds), 1e-4);
  };
  CHECK_FAILS(run(128), "the CUDA device is out of memory: f32[128,128] needs 64.0 KiB");
  CHECK_FAILS(run(128), "MatMul");
  // The second fits only if the idle buffers of the first are given back.
  CHECK(run(50) == "");
  CHECK(run(64) == "");
}

TEST_CASE_FIXTURE(OnStandIn, "a call that fails is named, and leaves nothing held") {
  const std::int64_t held = standInCountsNow().held;
  compileAndRun();
  const NNModule module = moduleOf("x f32[...]; y f32[...]", "Neg(MatMul(x, y))");
  const auto work = [&] {
    const Executable executable = onDevice(module);
    executable.run(randomFeeds(module, {{2, 3}, {3, 2}}));
    executable.run(randomFeeds(module, {{2, 2, 3}, {2, 3, 2}}));
    executable.run(randomFeeds(module, {{2, 0}, {0, 2}}));
  };
  for (const std::string call : {"cuDriverGetVersion",
                                 "cuInit",
                                 "cuDeviceGetCount",
                                 "cuDeviceGet",
                                 "cuDeviceGetName",
                                 "cuDeviceGetAttribute",
                                 "cuDevicePrimaryCtxRetain",
                                 "cuCtxPushCurrent",
                                 "cuStreamCreate",
                                 "cuStreamSynchronize",
                                 "cuMemAlloc",
                                 "cuMemcpyHtoDAsync",
                                 "cuMemcpyDtoHAsync",
                                 "cuMemsetD8Async",
                                 "cuModuleLoadData",
                                 "cuModuleGetFunction",
                                 "cuLaunchKernel",
                                 "cublasCreate",
                                 "cublasSetStream",
                                 "cublasSetMathMode",
                                 "cublasGemmEx",
                                 "cublasGemmStridedBatchedEx"}) {
    set("STAND_IN_FAIL", call);
    CHECK_FAILS(work(), call + " failed");
    CHECK(standInCountsNow().held == held);
  }

  const Scratch scratch;
  set("NOM_CACHE_DIR", scratch / "cache");
  set("STAND_IN_FAIL", "nvrtcCreateProgram");
  CHECK_FAILS(work(), "nvrtcCreateProgram failed");
  set("STAND_IN_FAIL", "nvrtcCompileProgram");
  CHECK_FAILS(work(), "sabotage");
  CHECK(!scratch.has("cache"));
  CHECK(standInCountsNow().held == held);
}

TEST_CASE_FIXTURE(OnStandIn, "two processes fill one cache, and nom tells what runs on the CPU") {
  const Scratch scratch;
  set("NOM_CACHE_DIR", scratch / "cache");
  const NNModule module = moduleOf("x f32[3,3]", "Det(Neg(x))");
  const Feeds feeds = randomFeeds(module, {{3, 3}});
  converters::saveModel(module, scratch / "m.onnx");
  converters::saveTensor({"x", feeds.at("x")}, scratch / "x.pb");

  const Outcome both = scratch.run(fmt::format(
      "{0} run m.onnx --device cuda --input x=x.pb --out-dir out & first=$!\n"
      "{0} bench m.onnx --device cuda --repeat 1; second=$?; wait $first && exit $second",
      nomCommand()));
  CHECK(both.status == 0);
  CHECK_HAS(both.err, "these run on the CPU, with copies: 1 Det");
  CHECK_HAS(both.out, "on CPU   1 Det");
  CHECK_HAS(both.out, "a stand-in for a GPU (sm_90)");
  const TensorData written = converters::loadTensor(scratch / "out/output_0.pb").data;
  CHECK(difference(written, evaluate(module, feeds)[0]) == "");

  CHECK(std::distance(std::filesystem::directory_iterator(scratch / "cache/cuda"), {}) == 1);
  const std::int64_t before = standInCountsNow().compilations;
  // docs/cuda.md shows these two lines.
  const nom::Executable executable = nom::compile(module, {.device = nom::Device::Cuda});
  const std::vector<nom::TensorData> outputs = executable.run(feeds);
  CHECK(outputs == std::vector{written});
  CHECK(standInCountsNow().compilations == before);
}

TEST_SUITE_END();
