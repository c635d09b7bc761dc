// The CUDA kernels of registered operators.
#include "Harness.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Kernels/KernelCall.h"
#include "nomnigraph/Runtime/Array.h"

namespace nom::test {
namespace {

constexpr const char* kScaleSource = R"(
extern "C" __global__ void scale(float* y, const float* x, float factor, int count) {
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x)
    y[at] = x[at] * factor;
})";

repr::OpDef scaleOnCuda(const char* source = kScaleSource) {
  return {.name = "acme::Scale",
          .operands = {"x"},
          .attributes = {{"by", repr::AttributeKind::Float, 2.0}},
          .meta = repr::likeFirst,
          .cuda = [source](CudaCall& call) {
            const CudaTensor x = call.input(0), y = call.allocateResult(0);
            call.launch({source, "scale", call.blocksFor(x.size())}, y.address, x.address,
                        static_cast<float>(call.op.getFloat("by")), static_cast<int>(x.size()));
          }};
}

Executable compiledWith(repr::OpDef def) {
  CompileOptions options{.device = Device::Cuda};
  options.rules.add(std::move(def));
  return compile(moduleOf("x f32[N]", "acme::Scale(x + 1, by=3.0) - x"), options);
}

TEST_SUITE_BEGIN("cuda");

TEST_CASE_FIXTURE(OnDevice, "a registered kernel runs between fused ones, at any size") {
  const Executable executable = compiledWith(scaleOnCuda());
  CHECK(executable.leftToCpu().empty());
  const repr::NNModule same = moduleOf("x f32[N]", "(x + 1) * 3 - x");
  for (const std::int64_t size : {0, 1, 5000}) {
    const Feeds feeds = randomFeeds(same, {{size}});
    CHECK(difference(executable.run(feeds), evaluate(same, feeds)) == "");
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("cuda stand-in");

TEST_CASE_FIXTURE(OnStandIn, "a kernel that is missing, or does not compile, is named") {
  repr::OpDef forCpu = scaleOnCuda();
  forCpu.cuda = nullptr;
  forCpu.cpu = [](KernelCall& /*call*/) {};
  CHECK_FAILS(compiledWith(forCpu), "acme::Scale (it has no kernel for CUDA)");
  const std::string message = errorOf(
      [] { compiledWith(scaleOnCuda("no_such_word")).run({{"x", tensor("f32[1]", {1})}}); });
  CHECK_HAS(message, "acme::Scale");
  CHECK_HAS(message, "no_such_word");
}

TEST_CASE_FIXTURE(OnStandIn, "a registered kernel serves arrays on the device") {
  repr::Registry registry;
  const repr::OpDef& def = registry.add(scaleOnCuda());
  const Array x = array<float>({1, 2});
  CHECK(toString(nom::call(1, def, {x.to(Device::Cuda)}).front()) == "f32[2] on cuda [2, 4]");
  CHECK_FAILS(nom::call(1, def, {x}), "it has no kernel for the CPU");
  releaseKernels();
}

TEST_CASE_FIXTURE(OnStandIn, "the example's CUDA kernel agrees with its CPU kernel") {
  const Scratch folder;
  converters::saveModel(moduleOf("x f32[N]", "acme::Omega(x * 20)"), folder / "in.onnx");
  const Outcome done =
      folder.run("vendor_operator_example bench in.onnx --device cuda --verify --repeat 1");
  CHECK_MESSAGE(done.status == 0, done.err);
  CHECK_HAS(done.out, "on CPU   nothing");
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
