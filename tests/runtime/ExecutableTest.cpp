#include "nomnigraph/Runtime/Executable.h"

#include <cblas.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <thread>

#include "Models.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using namespace repr;

Names kernelsOf(const NNModule& module, const CompileOptions& options = {}) {
  Names names;
  for (const KernelTime& kernel :
       compile(module, options).profile(transforms::sampleInputs(module)))
    names.push_back(kernel.name);
  return names;
}

/// Makes the kernels that are compiled meanwhile use one instruction set.
struct Target {
  explicit Target(std::int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  ~Target() { hwy::SetSupportedTargetsForTest(0); }
};

TEST_CASE("an LSTM cell's gates are one kernel with two results, and its split copies nothing") {
  CHECK(kernelsOf(demo::lstmCell(Dim::named("batch"), 3, 4)) ==
        Names{"MatMul", "MatMul Add", "Split Sigmoid Sigmoid Tanh Sigmoid Mul Mul Add Tanh Mul"});
  CHECK(kernelsOf(moduleOf("x f32[N,4]", "Tanh(x + 1)"), {.fuse = false}) == Names{"Add", "Tanh"});
}

TEST_CASE("a group stops where it would make a cycle or repeat work") {
  CHECK(kernelsOf(moduleOf("x f32[4,4]", "Exp(x) * MatMul(Exp(x), x)")) ==
        Names{"Exp", "MatMul", "Mul"});
  CHECK(kernelsOf(moduleOf("x f32[9,4]; b f32[4]", "Tanh(x + Exp(b))")) ==
        Names{"Exp", "Add Tanh"});
}

TEST_CASE("dividing integers by zero is an error in a fused model too") {
  const Executable executable = compile(moduleOf("a i32[20]; b i32[20]", "(a + 1) / (b * 0)"));
  CHECK_FAILS(executable.run({{"a", randomTensor(DType::Int32, {20}, 1)},
                              {"b", randomTensor(DType::Int32, {20}, 2)}}),
              "by zero");
}

TEST_CASE(
    "the vectorised functions are within 4 ULP on every instruction set, special values too") {
  std::vector<float> inputs{0.0F,   -0.0F,  INFINITY, -INFINITY, NAN,
                            88.72F, 88.73F, -103.9F,  -104.1F,   1e-45F};
  for (std::uint64_t bits = 0; bits <= UINT32_MAX; bits += 65'521)
    inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  const TensorData x = TensorData::of(inputs);
  for (const std::string name : {"Exp", "Tanh", "Erf", "Sigmoid"}) {
    const std::vector<double> exact =
        evaluate(moduleOf("x f32[N]", name + "(Cast(x, to=float64))"), {{"x", x}})[0].toDoubles();
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      const Target scope(target);
      const Executable executable = compile(moduleOf("x f32[N]", name + "(x)"));
      const TensorData results = executable.run({{"x", x}})[0];
      int wrong = 0;
      for (std::size_t index = 0; const float got : results.values<float>()) {
        const double want = exact[index++],
                     ulp = std::ldexp(1.0, std::max(std::ilogb(want), -126) - 23);
        const bool isNear = (got == static_cast<float>(want) || std::abs(got - want) <= 4 * ulp) &&
                            std::signbit(got) == std::signbit(want);
        wrong += std::isnan(want) ? !std::isnan(got) : !isNear;
      }
      INFO(name, " on ", executable.describeMachine());
      CHECK_HAS(executable.describeMachine(), hwy::TargetName(target));
      CHECK(wrong == 0);
    }
  }
}

NNModule randomPointwiseModule(DType dtype, const Shape& shape, Feeds& feeds) {
  NNModule module;
  Builder b(module);
  std::vector<NodeRef> values;
  const auto input = [&](const Shape& sizes) {
    const std::string name = "x" + std::to_string(feeds.size());
    feeds[name] = randomTensor(dtype, sizes, feeds.size());
    return b.input(
        name, {dtype, draw(0, 2) == 0 ? Dims(sizes.size()) : Dims(sizes.begin(), sizes.end())});
  };
  for (int count = 0; count < 3; ++count) {
    Shape sizes(shape.begin() + draw(0, static_cast<int>(shape.size()) + 1) * draw(0, 2),
                shape.end());
    for (std::int64_t& size : sizes) size = draw(0, 4) == 0 ? 1 : size;
    values.push_back(input(sizes));
  }
  if (!shape.empty()) {
    const int axis = draw(0, static_cast<int>(shape.size()));
    Shape whole = shape;
    whole[static_cast<std::size_t>(axis)] *= 2;
    std::ranges::copy(
        b.ops(2, operatorNamed("Split"), std::vector<NodeRef>{input(whole)}, {{"axis", axis}}),
        std::back_inserter(values));
  }
  const auto pick = [&] {
    return Val(b, values[static_cast<std::size_t>(draw(0, static_cast<int>(values.size())))]);
  };
  for (int count = draw(1, 12); count > 0; --count) {
    const Val first = pick(), second = draw(0, 4) == 0 ? first.number(draw(1, 4)) : pick();
    const int kind = draw(0, 8);
    if (kind < 5)
      values.push_back(
          b.op(std::array{"Add", "Sub", "Mul", "Max", "Min"}[static_cast<std::size_t>(kind)],
               {first, second}));
    if (kind == 5) values.push_back(b.op("Where", {b.op("Less", {first, second}), pick(), second}));
    if (kind == 6) values.push_back(b.op(draw(0, 2) == 0 ? "Relu" : "Abs", {first}));
    if (kind == 7)
      values.push_back(b.op("CastLike", {b.op("Cast", {first}, {{"to", std::int64_t{3}}}), first}));
  }
  b.output(values.back());
  for (int count = draw(0, 3); count > 0; --count) b.output(pick());
  return module;
}

TEST_CASE("fused kernels equal the plain evaluator on random groups, types and shapes") {
  checkProperty(300, [] {
    const DType dtype =
        *rc::gen::element(DType::Float32, DType::Float32, DType::Float64, DType::Float16,
                          DType::BFloat16, DType::Int64, DType::UInt8);
    Shape shape(static_cast<std::size_t>(draw(0, 4)));
    for (std::int64_t& size : shape) size = draw(0, 20) == 0 ? 0 : draw(1, 5);
    if (!shape.empty()) shape.back() = *rc::gen::element(1, 3, 33, 127, 130, 257);
    Feeds feeds;
    const NNModule module = randomPointwiseModule(dtype, shape, feeds);
    const Executable executable = compile(module, {.threads = 1});
    checkWellFormed(executable.module());
    RC_ASSERT(difference(executable.run(feeds), evaluate(module, feeds)) == "");
  });
}

TEST_CASE(
    "work that is shared between threads gives the results of one, and OpenBLAS its threads back") {
  const NNModule module = demo::transformerBlock(100, 64, 2);
  const Feeds feeds = transforms::sampleInputs(module);
  const int blasThreads = openblas_get_num_threads();
  CHECK(difference(compile(module, {.threads = 3}).run(feeds), evaluate(module, feeds), 1e-4) ==
        "");
  CHECK(openblas_get_num_threads() == blasThreads);

  const NNModule wide = moduleOf("x f32[700,333]; b f32[333]", "Abs(x * b + x) - b");
  const Feeds large = transforms::sampleInputs(wide);
  CHECK(difference(compile(wide, {.threads = 3}).run(large), evaluate(wide, large)) == "");
}

TEST_CASE("many threads run one executable at once, each at its own size") {
  const NNModule module = demo::lstmCell(Dim::named("batch"), 8, 64);
  const Executable executable = compile(module, {.threads = 2});
  Names faults(4);
  {
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < faults.size(); ++index) {
      threads.emplace_back([&, index] {
        const Feeds feeds =
            transforms::sampleInputs(module, {.size = 1 + 150 * static_cast<std::int64_t>(index)});
        const std::vector<TensorData> want = evaluate(module, feeds);
        for (int round = 0; round < 3; ++round)
          faults[index] += difference(executable.run(feeds), want, 1e-5);
      });
    }
  }
  CHECK(faults == Names(4));
}

TEST_CASE("a result outlives its executable, and a later run does not overwrite it") {
  std::vector<TensorData> first;
  {
    const Executable executable = compile(moduleOf("x f32[2]", "x + 1"));
    first = executable.run({{"x", tensor("f32[2]", {1, 2})}});
    executable.run({{"x", tensor("f32[2]", {8, 9})}});
  }
  CHECK(first[0] == tensor("f32[2]", {2, 3}));
}

TEST_CASE("an op statement gives an unknown operator its kernels") {
  const NNModule module = moduleOf("x f32[2]", "acme::Square(x) + 1");
  CHECK_FAILS(compile(module), "cannot run the operator acme::Square");
  const CompileOptions options{.rules = rules::parseRules("op acme::Square(x) = x * x")};
  CHECK(kernelsOf(module, options) == Names{"Mul Add"});
  CHECK(compile(module, options).run({{"x", tensor("f32[2]", {2, 3})}})[0] ==
        tensor("f32[2]", {5, 10}));
}

}  // namespace
}  // namespace nom::test
