// Which operators fuse, and that each way of running a group gives the plain evaluator's results.
#include <hwy/targets.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <bit>
#include <cmath>
#include <ranges>
#include <thread>

#include "Models.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/RandomGroup.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using kernels::Engine;

Executable compileFor(Engine engine, const NNModule& module, int threads = 1) {
  Environment environment;
  environment.set("NOM_CPU", std::string(nameOf(engine)));
  return compile(module, {.threads = threads});
}

void checkEngines(const NNModule& module, const Feeds& feeds, double tolerance, int threads = 1) {
  const std::vector<TensorData> want = evaluate(module, feeds);
  for (const Engine engine : kernels::availableEngines()) {
    INFO(nameOf(engine));
    const Executable executable = compileFor(engine, module, threads);
    checkWellFormed(executable.module());
    CHECK(difference(executable.run(feeds), want, tolerance) == "");
  }
}

/// Also checks the results.
Names kernelsOf(const NNModule& module, const CompileOptions& options = {}) {
  const Feeds feeds = transforms::sampleInputs(module);
  checkEngines(module, feeds, 1e-4);
  Names names;
  for (const KernelTime& kernel : compile(module, options).profile(feeds)) {
    if (kernel.bytes > 0) names.push_back(kernel.name);
  }
  return names;
}

TEST_CASE("an LSTM cell's gates are one kernel with two results, and its split copies nothing") {
  CHECK(kernelsOf(demo::lstmCell(Dim::named("batch"), 3, 4)).back() ==
        "Split Sigmoid Sigmoid Tanh Sigmoid Mul Mul Add Tanh Mul");
  CHECK(kernelsOf(moduleOf("x f32[N,4]", "Tanh(x + 1)"), {.fuse = false}) == Names{"Add", "Tanh"});
}

TEST_CASE("a group stops where it would make a cycle or repeat work") {
  CHECK(kernelsOf(moduleOf("x f32[4,4]", "Exp(x) * CumSum(Exp(x), axis=0)")) ==
        Names{"Exp", "CumSum", "Mul"});
  CHECK(kernelsOf(moduleOf("x f32[9,4]; b f32[4]", "Tanh(x + Exp(b))")) ==
        Names{"Exp", "Add Tanh"});
  CHECK(kernelsOf(moduleOf("x f32[9,4]; y f32[3,9,4]", "y * ReduceSum(x, axes=[-1])")) ==
        Names{"ReduceSum", "Mul"});
}

TEST_CASE(
    "a softmax, a layer norm and their gradients are one kernel each, however they are spelled") {
  for (const char* formula :
       {"Softmax(x * 0.125 + w)", "LogSoftmax(x)", "LayerNormalization(x + g, w, w)",
        "LayerNormalization(x, g, axis=0)",
        "Exp(x) / Unsqueeze(ReduceSum(Exp(x), axes=[2], keepdims=0), axes=[2])",
        "x / Unsqueeze(Sqrt(ReduceMean(Pow(x, 2), axes=[-1], keepdims=0) + 1), axes=[-1])",
        "x - Expand(ReduceMax(x, axes=[-1]), Shape(x))", "x * (g - ReduceSum(g * x, axes=[-1]))",
        "(g * w - ReduceMean(g * w, axes=[-1]) - x * ReduceMean(g * w * x, axes=[-1])) * (s * s)",
        "Log(ReduceSum(Exp(x - ReduceMax(x, axes=[-1])), axes=[-1])) + ReduceMax(x, axes=[-1])"}) {
    INFO(formula);
    const Names kernels =
        kernelsOf(moduleOf("x f32[B,N,40]; g f32[B,N,40]; w f32[40]; s f32[B,N,1]", formula));
    CHECK(kernels.size() == 1);
  }
}

TEST_CASE("slices and transposes are read in place") {
  CHECK(kernelsOf(moduleOf("x f32[40,300]; y f32[150,20]",
                           "Relu(Transpose(Slice(x, [1, 0], [40, 300], [0, 1], [2, 2])) + y)")) ==
        Names{"Slice Transpose Add Relu"});
}

TEST_CASE("a division by a constant keeps its bits, unless only Erf or Tanh reads it") {
  const Feeds feeds{{"x", randomTensor(DType::Float32, {999}, 1)}};
  checkEngines(moduleOf("x f32[999]", "x / 3 + x / 8, (x / 7) + Tanh(x / 7) * 0"), feeds, 0);
  checkEngines(moduleOf("x f32[999]", "Erf(x / 3)"), feeds, 2e-7);
}

TEST_CASE("a size that turns out to be 1 is not reduced as though it were broadcast") {
  const NNModule module = moduleOf("x f32[2,N]; y f32[2,M]", "y * ReduceSum(x, axes=[1])");
  checkEngines(module,
               {{"x", tensor("f32[2,1]", {1, 2})}, {"y", randomTensor(DType::Float32, {2, 5}, 1)}},
               0);
  checkEngines(module, {{"x", tensor("f32[2,0]", {})}, {"y", tensor("f32[2,1]", {1, 2})}}, 0);
}

TEST_CASE("native code, the interpreter and the plain evaluator agree on random groups") {
  using enum DType;
  constexpr std::array kTypes{Float32, Float32,  Float32, Float32, Float64,
                              Float16, BFloat16, Int64,   UInt8};
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    const RandomGroup exact(seed, kTypes[seed % kTypes.size()], RandomGroup::Kind::Exact);
    INFO("seed ", seed);
    checkEngines(exact.module, exact.feeds, 0);
    if (seed % 3 != 0) continue;
    const RandomGroup sums(seed, seed % 4 == 0 ? Float64 : Float32, RandomGroup::Kind::Sums);
    checkEngines(sums.module, sums.feeds, 1e-4);

    const RandomGroup functions(seed, Float32, RandomGroup::Kind::Functions);
    const std::vector<TensorData> interpreted =
        compileFor(Engine::Interpreter, functions.module).run(functions.feeds);
    for (const Engine engine : kernels::availableEngines() | std::views::drop(1))
      CHECK(difference(compileFor(engine, functions.module).run(functions.feeds), interpreted) ==
            "");
  }
}

TEST_CASE("many tiles, long rows and results that bypass the cache are right on several threads") {
  const auto check = [](const char* inputs, const char* formula, double tolerance) {
    INFO(formula);
    const NNModule module = moduleOf(inputs, formula);
    checkEngines(module, transforms::sampleInputs(module), tolerance, 3);
  };
  check("x f32[3,40000]; b f32[40000]", "x * b + x", 0);
  check("x f32[300,310]; y f32[310,300]", "x - Transpose(y)", 0);
  check("x f32[2,70000]", "x - ReduceMean(x, axes=[1])", 1e-6);
  check("x f32[700,100]", "Softmax(x)", 1e-6);

  const NNModule module = moduleOf("a f32[2048,1]; b f32[2064]", "a + b");
  const Feeds feeds = transforms::sampleInputs(module);
  CHECK((compile(module).run(feeds)[0] == compileFor(Engine::Interpreter, module).run(feeds)[0]));
}

TEST_CASE("short axes, repeating loads and transposes are right across tiles") {
  for (const auto& [inputs, formula] : std::vector<std::pair<const char*, const char*>>{
           {"x f32[3001,3]; s f32[3]", "x * s + x"},
           {"x f32[300,7,5]; s f32[5]; t f32[7,1]; u f32[300,1,5]", "(x * s + t) * u"},
           {"x f32[2500,2]; y f32[2500,7]; z f32[2500,13]; m f32[2500,1]",
            "Abs(x * m), Abs(y * m), Abs(z * m)"},
           {"x f32[41,21,49]; s f32[21,1]; t f32[41,1,1]; b f32[49]", "(x * s + t) * b"},
           {"x f64[41,9,130]; s f64[9,1]", "ReduceMax(x * s, axes=[2])"},
           {"x f32[41,21,49]; s f32[21,49]", "Abs(x * s)"},
           {"x f32[4999,2]", "Abs(Slice(x, [1], [2], [1])) * Slice(x, [0], [1], [1])"},
           {"x f32[3,35,70]; y i16[70,35]", "Transpose(x, perm=[0,2,1]), Transpose(y)"}}) {
    INFO(inputs);
    const NNModule module = moduleOf(inputs, formula);
    checkEngines(module, transforms::sampleInputs(module), 0, 2);
  }
}

TEST_CASE("the interpreter takes over where executable memory is refused") {
  const NNModule module = moduleOf("x f32[3,20]", "Abs(x) * x + 1");
  const Feeds feeds = transforms::sampleInputs(module);
  // The filter holds for this thread alone.
  std::thread([&] {
    std::array<sock_filter, 6> filter{
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
      MESSAGE("not tested: this system has no seccomp filters");
      return;
    }
    CHECK(difference(compile(module).run(feeds), evaluate(module, feeds)) == "");
  }).join();
}

TEST_CASE("an engine that the machine lacks is refused by name") {
  Environment environment;
  environment.set("NOM_CPU", "sse");
  CHECK_FAILS(compile(moduleOf("x f32[2]", "x + 1")),
              "NOM_CPU is 'sse', but this machine has only: interpreter");
}

int beyondFourUlps(const TensorData& results, const std::vector<double>& exact) {
  int wrong = 0;
  for (std::size_t index = 0; const float got : results.values<float>()) {
    const double want = exact[index++],
                 ulp = std::ldexp(1.0, std::max(std::ilogb(want), -126) - 23);
    const bool isNear = (got == static_cast<float>(want) ||
                         (std::isfinite(want) && std::abs(got - want) <= 4 * ulp)) &&
                        std::signbit(got) == std::signbit(want);
    wrong += std::isnan(want) ? !std::isnan(got) : !isNear;
  }
  return wrong;
}

TEST_CASE(
    "the vectorised functions are within 4 ULP on every instruction set, special values too") {
  std::vector<float> inputs{0.0F,   -0.0F,  INFINITY, -INFINITY, NAN,   1.0F,
                            88.72F, 88.73F, -103.9F,  -104.1F,   1e-45F};
  for (std::uint64_t bits = 0; bits <= UINT32_MAX; bits += 65'521)
    inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  const Feeds feeds{{"x", TensorData::of(inputs)}};
  for (const std::string name :
       {"Exp", "Log", "Tanh", "Erf", "Sigmoid", "Softplus", "Sin", "Cos", "Asin", "Acos", "Atan"}) {
    const std::vector<double> exact =
        evaluate(moduleOf("x f32[N]", name + "(Cast(x, to=float64))"), feeds)[0].toDoubles();
    const auto check = [&](Engine engine) {
      const Executable executable = compileFor(engine, moduleOf("x f32[N]", name + "(x)"));
      INFO(name, " on ", executable.describeMachine());
      CHECK(beyondFourUlps(executable.run(feeds)[0], exact) == 0);
    };
    for (const Engine engine : kernels::availableEngines()) check(engine);
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      if (target == HWY_AVX3_DL || target == HWY_SSSE3) continue;  // these are not built
      hwy::SetSupportedTargetsForTest(target);
      check(Engine::Interpreter);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace
}  // namespace nom::test
