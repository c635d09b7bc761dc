// The kernels of operators outside fused groups, beside the plain evaluator.
#include <limits>

#include "Harness.h"
#include "nomnigraph/Runtime/Executable.h"

namespace nom::test {
namespace {

using namespace repr;

Executable forCuda(const NNModule& module) { return compile(module, {.device = Device::Cuda}); }

/// Inputs that are not among `feeds` get seeded values.
void checkOnDevice(const std::string& inputs, const std::string& outputs, double tolerance = 0,
                   Feeds feeds = {}) {
  INFO(inputs, ": ", outputs);
  const NNModule module = moduleOf(inputs, outputs, kNewestOpset);
  for (std::uint64_t seed = 1; const NodeRef input : module.inputs()) {
    const Type& type = nn::getType(input);
    if (!feeds.contains(nn::getName(input)))
      feeds[nn::getName(input)] = randomTensor(type.dtype(), *type.staticShape(), seed++);
  }
  const Executable executable = forCuda(module);
  CHECK(difference(executable.run(feeds), evaluate(module, feeds), tolerance) == "");
  for (const KernelTime& kernel : executable.profile(feeds))
    CHECK_MESSAGE((kernel.device == Device::Cuda || kernel.isOnSizes), kernel.name);
}

TEST_SUITE_BEGIN("cuda");

TEST_CASE_FIXTURE(OnDevice, "data of any width are moved on the device") {
  for (const std::string type : {"i8", "f16", "f32", "i64"}) {
    checkOnDevice(
        "x " + type + "[3,5,16]; y " + type + "[3,1,16]",
        "Transpose(x, perm=[1, 0, 2]), Transpose(x), Concat(x, y, x, axis=1), Expand(y, [2, 3, 7, "
        "16]),"
        "Slice(x, [4, 1], [0, 15], [1, 2], [-2, 1]), Tile(y, [2, 1, 3]), Slice(x, [2], [2], [1]),"
        "Pad(x, [0, 2, -3, 1, -1, 2]), Pad(x, [0, 4, -3, 1, 0, 20], mode=\"reflect\")");
  }
  checkOnDevice("x f32[100]; n i64[]",
                "x + Range(0.5, 50.5, 0.5 + Cast(n, to=1) * 0), Range(n, 300, 3), "
                "ConstantOfShape(Unsqueeze(n * 20, [0]))",
                0, {{"n", tensor("i64[]", {7})}});
}

TEST_CASE_FIXTURE(OnDevice, "gathers and scatters agree with the CPU, also on repeated indices") {
  const Feeds indices{{"i", tensor("i64[2,3]", {0, -1, 2, 2, 2, -3})},
                      {"j", tensor("i32[2,3]", {1, 1, 0, -1, 1, 0})}};
  checkOnDevice("x f32[3,4,8]; i i64[2,3]; j i32[2,3]",
                "Gather(x, i), Gather(x, j, axis=2), GatherND(x, i), GatherND(x, Reshape(i, [3, 2, "
                "1]), batch_dims=1)",
                0, indices);
  for (const std::string type : {"f32", "f16"}) {
    checkOnDevice(
        "x " + type + "[3,3]; u " + type + "[2,3]; i i64[2,3]; j i32[2,3]",
        "GatherElements(x, i, axis=1), ScatterElements(x, j, u), ScatterElements(x, i, u, axis=1, "
        "reduction=\"add\"),"
        "ScatterElements(x, j, u, reduction=\"max\"), ScatterND(x, Slice(i, [2], [3], [1]), u),"
        "ScatterND(x, Slice(i, [0], [1], [1]) * 0, u, reduction=\"mul\")",
        type == "f32" ? 1e-6 : 2e-3, indices);
  }
}

TEST_CASE_FIXTURE(OnDevice,
                  "a bad index or divisor names its operator, and the executable goes on") {
  const NNModule module =
      moduleOf("x f32[4,2]; i i64[N,3]; d i64[N,3]", "Gather(Neg(x), i), i / d");
  const Executable executable = forCuda(module);
  const auto feeds = [](double index, double divisor) {
    return Feeds{{"x", randomTensor(DType::Float32, {4, 2}, 1)},
                 {"i", tensor("i64[1,3]", {0, index, 1})},
                 {"d", tensor("i64[1,3]", {1, 2, divisor})}};
  };
  CHECK_FAILS(executable.run(feeds(4, 1)), "Gather");
  CHECK_FAILS(executable.run(feeds(-1e9, 1)),
              "the index -1000000000 is out of range for a size of 4");
  CHECK_FAILS(executable.run(feeds(1, 0)), "Div");
  CHECK_FAILS(executable.run(feeds(1, 0)), "integer division by zero, at element 2");
  CHECK(executable.run(feeds(-4, 5)) == evaluate(module, feeds(-4, 5)));
}

TEST_CASE_FIXTURE(OnDevice, "reductions over any axes, and over one long row, are trees") {
  checkOnDevice("x f32[70,3,67]",
                "ReduceSum(x, [0]), ReduceMean(x, [0, 2], keepdims=0), ReduceMax(x, [1]), "
                "ReduceMin(x, [0, 1]),"
                "ArgMax(x, axis=2), ArgMin(Floor(x), axis=0, select_last_index=1), ReduceProd(x, "
                "[1]), CumSum(x, 1, reverse=1, exclusive=1)",
                1e-5);
  checkOnDevice("x i32[5,130]",
                "ReduceSum(x, [1]), ReduceMean(x, [0]), ReduceMax(x), ArgMax(x, axis=1)");
  checkOnDevice("x f32[1,70000]", "Softmax(x)", 1e-5);
  const double nan = std::numeric_limits<double>::quiet_NaN();
  checkOnDevice("x f32[3,2]", "ArgMax(x, axis=0), ReduceMax(x, [0])", 0,
                {{"x", tensor("f32[3,2]", {nan, 1, 2, nan, 3, 4})}});
}

TEST_CASE_FIXTURE(OnDevice, "convolutions, pools and resizing run on the device") {
  checkOnDevice(
      "x f32[2,4,7,6]; w f32[8,2,3,2]; p f32[5,4,1,1]; d f32[4,1,3,3]; t f32[4,3,3,2]; b f32[8]; c "
      "f32[6]",
      "Conv(x, w, b, group=2, pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2]), Conv(x, p),"
      "Conv(x, d, group=4, auto_pad=\"SAME_LOWER\"),"
      "ConvTranspose(x, t, c, group=2, strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 1], "
      "dilations=[2, 1])",
      1e-5);
  checkOnDevice("x f32[1,2,5,4,3]; w f32[4,2,2,2,2]; s f32[2,3,9]; v f32[3,2,4]",
                "Conv(x, w), ConvTranspose(s, v, strides=[2])", 1e-5);
  checkOnDevice("x f32[2,3,7,6]",
                "MaxPool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1),"
                "AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 0, 0], "
                "ceil_mode=1, count_include_pad=1),"
                "AveragePool(x, kernel_shape=[2, 3], pads=[1, 1, 1, 1]), Resize(x, None, None, [2, "
                "3, 10, 4]),"
                "Resize(x, None, None, [2, 3, 4, 11], mode=\"cubic\", antialias=1)",
                1e-5);
}

TEST_CASE_FIXTURE(OnDevice, "attention takes masks, windows, grouped heads and a cache") {
  checkOnDevice(
      "q f32[1,2,3,40]; k f32[1,1,35,40]; v f32[1,1,35,33]; m f32[3,34]; b bool[1,2,3,35]; n "
      "i64[1]",
      "Attention(q, k, v, m, softcap=2.0), Attention(q, k, v, b), Attention(q, k, v, m - inf),"
      "Attention(q, k, v, None, None, None, n, is_causal=1, left_window_size=4)",
      1e-5, {{"n", tensor("i64[1]", {20})}});
  checkOnDevice("q f32[2,2,16]; k f32[2,2,8]; pk f32[2,1,3,8]; pv f32[2,1,3,8]",
                "Attention(q, k, Neg(k), None, pk, pv, is_causal=1, q_num_heads=2, kv_num_heads=1)",
                1e-5);
}

TEST_CASE_FIXTURE(OnDevice, "light work between operators of the CPU stays there") {
  const NNModule module =
      moduleOf("x f32[N,40]", "Det(Neg(Transpose(Det(Reshape(Tanh(x), [2, 2, 20, 20])))))");
  CHECK(forCuda(module).leftToCpu() == std::vector<std::string>{"Det", "Transpose Neg", "Det"});
  const Feeds feeds = randomFeeds(module, {{40, 40}});
  CHECK(difference(forCuda(module).run(feeds), evaluate(module, feeds), 1e-3) == "");
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("cuda stand-in");

TEST_CASE_FIXTURE(OnStandIn, "a cache and weights that stay on the device never cross the bus") {
  const NNModule module = moduleOf("cache f32[N,4]; x f32[1,4]", "Concat(cache, Neg(x), axis=0)");
  const Executable executable = forCuda(module);
  const TensorData x = tensor("f32[1,4]", {1, 2, 3, 4});
  ResidentTensor cache = executable.runOnDevice({{"cache", tensor("f32[0,4]", {})}, {"x", x}})[0];
  const stand_in::Counts before = standInCountsNow();
  // docs/cuda.md shows this loop.
  for (int step = 0; step < 2; ++step)
    cache = executable.runOnDevice({{"cache", cache}, {"x", x}})[0];
  CHECK(standInCountsNow().uploads - before.uploads == 2);
  CHECK(standInCountsNow().downloads == before.downloads);
  CHECK(cache.download() == tensor("f32[3,4]", {-1, -2, -3, -4, -1, -2, -3, -4, -1, -2, -3, -4}));
  CHECK_FAILS(executable.runOnDevice({{"cache", cache}, {"x", cache}}),
              "'x' must be f32[1,4], but got f32[3,4]");
}

TEST_CASE_FIXTURE(OnStandIn, "a device that is newer than NVRTC gets PTX") {
  set("STAND_IN_ARCHITECTURE", "990");
  checkOnDevice("x f32[2,9]", "Neg(x)");
}

TEST_CASE_FIXTURE(OnStandIn, "a failed launch names its operator, and says if CUDA is lost") {
  const NNModule module = moduleOf("x f32[3,5]", "Transpose(x)");
  const Executable executable = forCuda(module);
  const Feeds feeds = randomFeeds(module, {{3, 5}});
  set("STAND_IN_FAIL", "cuLaunchKernel");
  CHECK_FAILS(executable.run(feeds), "Transpose");
  set("STAND_IN_ERROR", "700");
  CHECK_FAILS(executable.run(feeds), "CUDA cannot be used again in this process");
  set("STAND_IN_FAIL", "");
  CHECK(executable.run(feeds) == evaluate(module, feeds));
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
