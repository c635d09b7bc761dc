// Attention, narrow types and the vector loops, beside the plain evaluator on each engine.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Runtime/Executable.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;

constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN(),
                 kEndless = std::numeric_limits<double>::infinity();

/// Inputs that are not among `feeds` get seeded values. Returns the names of the kernels.
std::string checkTuned(const NNModule& module, double tolerance, Feeds feeds = {}) {
  for (std::uint64_t seed = 1; const NodeRef input : module.inputs()) {
    const Type& type = nn::getType(input);
    if (!feeds.contains(nn::getName(input)))
      feeds[nn::getName(input)] = randomTensor(type.dtype(), *type.staticShape(), seed++);
  }
  const std::vector<TensorData> want = evaluate(module, feeds);
  std::string names;
  for (const kernels::Engine engine : kernels::availableEngines()) {
    INFO(nameOf(engine));
    Environment environment;
    environment.set("NOM_CPU", std::string(nameOf(engine)));
    const Executable executable = compile(module, {.threads = 1});
    const std::vector<TensorData> got = executable.run(feeds);
    CHECK(difference(got, want, tolerance) == "");
    CHECK(compile(module, {.threads = 3}).run(feeds) == got);
    names.clear();
    for (const KernelTime& kernel : executable.profile(feeds))
      names += (names.empty() ? "" : "; ") + kernel.name;
  }
  return names;
}

std::string checkTuned(const std::string& inputs, const std::string& outputs, double tolerance,
                       const Feeds& feeds = {}) {
  INFO(inputs, ": ", outputs);
  return checkTuned(moduleOf(inputs, outputs, kNewestOpset), tolerance, feeds);
}

TensorData causalMask(std::int64_t queries, std::int64_t keys, float hidden) {
  std::vector<float> mask;
  for (std::int64_t at = 0; at < queries * keys; ++at)
    mask.push_back(at % keys > at / keys + keys - queries ? hidden : 0);
  return TensorData::of({queries, keys}, mask);
}

TEST_CASE("attention as exporters spell it is one kernel, over several chunks of keys") {
  for (const int queries : {1, 27}) {
    const std::string inputs = fmt::format(
        "q f32[1,{0},4,5]; k f32[1,2,401,5]; v f32[1,2,401,35]; m f32[{0},401]", queries);
    const std::string outputs =
        "Transpose(MatMul(Softmax(MatMul(Transpose(q, perm=[0, 2, 1, 3]) * 0.5,"
        " Transpose(Reshape(Expand(Unsqueeze(k, [2]), [1, 2, 2, 401, 5]), [1, 4, 401, 5]), "
        "perm=[0, 1, 3, 2])) / 2 + m),"
        " Reshape(Expand(Unsqueeze(v, [2]), [1, 2, 2, 401, 35]), [1, 4, 401, 35])), perm=[0, 2, 1, "
        "3])";
    CHECK(checkTuned(inputs, outputs, 1e-5,
                     {{"m", causalMask(queries, 401, std::numeric_limits<float>::lowest())}}) ==
          "prim::Attend");
  }
}

TEST_CASE("that kernel keeps every NaN and every broadcast of what it replaces") {
  const std::string inputs = "q f32[1,1,5,2]; k f32[1,1,2,5]; v f32[1,1,5,1]; m f32[5,5]";
  const std::string plain = "MatMul(Softmax(MatMul(q, k) + m), v)";
  TensorData blind = causalMask(5, 5, -std::numeric_limits<float>::infinity());
  blind.mutableValues<float>()[0] = blind.values<float>()[1];
  const TensorData withNan = tensor("f32[1,1,2,5]", {1, 2, 3, 4, kNoNumber, 1, 1, 1, 1, 1});
  for (const Feeds& feeds : {Feeds{{"m", blind}}, Feeds{{"m", blind}, {"k", withNan}}}) {
    CHECK(checkTuned(inputs, plain, 1e-5, feeds) == "prim::Attend");
    CHECK(
        checkTuned(inputs,
                   fmt::format("MatMul(Where(IsNaN({0}), 0, {0}), v)", "Softmax(MatMul(q, k) + m)"),
                   1e-5, feeds) == "prim::Attend");
  }
  const auto floats = [](const Shape& shape) { return randomTensor(DType::Float32, shape, 3); };
  checkTuned("q f32[A,B,5,2]; k f32[C,D,2,5]; v f32[C,D,5,1]; m f32[5,M]", plain, 1e-5,
             {{"q", floats({1, 1, 5, 2})},
              {"k", floats({2, 3, 2, 5})},
              {"v", floats({2, 3, 5, 1})},
              {"m", floats({5, 1})}});
}

TEST_CASE("Attention is one kernel with masks, windows, grouped heads and a cache") {
  for (const std::string type : {"f32", "f16"}) {
    const double tolerance = type == "f32" ? 1e-5 : 2e-3;
    const std::string names =
        checkTuned(fmt::format("q {0}[2,4,7,8]; k {0}[2,2,45,8]; v {0}[2,2,45,3]; m {0}[7,40]; b "
                               "bool[2,1,7,45]; n i64[2]",
                               type),
                   "Attention(q, k, v, m, softcap=2.0), Attention(q, k, v, b, scale=0.3), "
                   "Attention(q, k, v, m - inf),"
                   "Attention(q, k, v, None, None, None, n, is_causal=1, left_window_size=4)",
                   tolerance, {{"n", tensor("i64[2]", {44, 3})}});
    CHECK(names.find("MatMul") == std::string::npos);
    checkTuned(fmt::format("q {0}[2,1,16]; k {0}[2,1,8]; pk {0}[2,1,3,8]; pv {0}[2,1,3,8]", type),
               "Attention(q, k, Neg(k), None, pk, pv, is_causal=1, q_num_heads=2, kv_num_heads=1)",
               tolerance);
  }
}

TEST_CASE("weights of 16 and of 4 bits are multiplied as they are") {
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    NNModule module;
    Builder b(module);
    b.output(b.op("MatMul",
                  {b.input("x", {type, {7, 400}}), b.constant(randomTensor(type, {400, 37}, 2))}));
    checkTuned(module, 1e-2);
  }
  for (const bool hasZeros : {false, true}) {
    NNModule module;
    Builder b(module);
    const auto bytes = [&](const Shape& shape) {
      std::vector<std::uint8_t> all(static_cast<std::size_t>(elementCount(shape)));
      std::ranges::generate(all, [next = 1U]() mutable {
        return static_cast<std::uint8_t>((next = next * 1103515245U + 12345U) >> 16);
      });
      return b.constant(TensorData::of(shape, all));
    };
    b.output(b.op("com.microsoft::MatMulNBits",
                  {b.input("x", type("f32[2,3,390]")), bytes({37, 13, 16}),
                   b.constant(randomTensor(DType::Float32, {37 * 13}, 2)),
                   hasZeros ? bytes({37 * 7}) : b.absent(), b.absent(),
                   b.constant(randomTensor(DType::Float32, {37}, 3))},
                  {{"K", 390}, {"N", 37}, {"block_size", 32}}));
    CHECK(checkTuned(module, 1e-3) == "com.microsoft::MatMulNBits");
  }
}

/// Odd values, often enough to fill whole vectors and a part of one.
TensorData oddValues(const std::string& type) {
  const std::vector<double> odd{
      0,     -0.0, 1,    -1,   0.5,   2.5,      -3.5,      127,           128,
      255.9, 256,  -129, 1e-7, 6e-5,  65519,    65520,     1.00048828125, 39001,
      -1e9,  3e9,  1e19, 2e19, -1e30, kEndless, -kEndless, kNoNumber};
  std::vector<double> values;
  for (std::size_t at = 0; at < 131; ++at)
    values.push_back(at < 64 ? odd[at % 8] : odd[at % odd.size()]);
  return tensor(type + "[131]", values);
}

TEST_CASE("vector casts and comparisons give the plain evaluator's bits") {
  const Feeds odd{{"x", oddValues("f32")}};
  for (const int to : {2, 3, 6, 10, 16}) {
    checkTuned("x f32[131]", fmt::format("Cast(x, to={})", to), 0, odd);
    checkTuned("x f32[131]", fmt::format("Cast(Cast(Neg(x), to={}), to=1) + 1", to), 0, odd);
  }
  for (const std::string type : {"u8", "i8", "i32", "f16", "bf16"})
    checkTuned(fmt::format("x {0}[3,131]; s {0}[3,1]", type), "Cast(x, to=1) - Cast(s, to=1)", 0);
  checkTuned("x f16[131]; y f16[131]", "x * y + 0.1", 0, {{"x", oddValues("f16")}});
  checkTuned("x f32[131]; y f32[131]", "Less(x, y), IsNaN(x), Round(x), Floor(x), Ceil(x)", 0, odd);
  checkTuned("x i64[131]; y i64[131]; p bool[131]",
             "Where(Xor(LessOrEqual(x, y), Not(p)), x - y, x * y)", 0);
}

TEST_CASE("trigonometry in vectors holds for any operand") {
  checkTuned("x f32[131]", "Sin(x), Cos(x), Atan(x), Asin(x), Acos(x)", 5e-7,
             {{"x", oddValues("f32")}});
}

TEST_CASE("a sequence that a loop adds to is changed in place only if nothing else has it") {
  const NNModule module = moduleOf("x f32[2]",
                                   "SequenceLength(SequenceInsert(SequenceConstruct(x), x)),"
                                   " SequenceLength(SequenceInsert(SequenceConstruct(x), Neg(x))), "
                                   "SequenceLength(SequenceConstruct(x))");
  const std::vector<TensorData> lengths = compile(module).run({{"x", tensor("f32[2]", {1, 2})}});
  CHECK(lengths == std::vector{tensor("i64[]", {2}), tensor("i64[]", {2}), tensor("i64[]", {1})});
}

}  // namespace
}  // namespace nom::test
