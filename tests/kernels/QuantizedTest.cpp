#include <cmath>

#include "../../kernels/src/dense/IntegerLoops.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Verify.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

TEST_CASE("narrow floats round to even, and saturate if they are asked to") {
  const auto through = [](const std::string& cast, const std::vector<double>& values) {
    const NNModule module = moduleOf("x f32[4]", "Cast(Cast(x, " + cast + "), to=float32)", 25);
    return evaluate(module, {{"x", tensor("f32[4]", values)}}).front();
  };
  const auto is = [](const TensorData& got, const std::vector<double>& want) {
    return difference(got, tensor("f32[4]", want));
  };
  // E4M3FN, E5M2 and E2M1.
  CHECK(is(through("to=17", {17, 19, 1000, -0.001}), {16, 20, 448, -0.001953125}) == "");
  CHECK(is(through("to=17, saturate=0", {17, 19, 1000, 460}), {16, 20, NAN, 448}) == "");
  CHECK(is(through("to=19, saturate=0", {9, 11, 1e6, -1e6}), {8, 12, INFINITY, -INFINITY}) == "");
  CHECK(is(through("to=23", {0.25, 0.75, 5, -100}), {0, 1, 4, -6}) == "");
}

TEST_CASE("quantisation rounds to even, and stops at the ends of its type") {
  const Feeds feeds{{"x", tensor("f32[5]", {0.5, 1.5, -2.5, 1e9, -1e9})}};
  for (const auto& [dtype, want] : std::vector<std::pair<DType, std::vector<double>>>{
           {DType::UInt8, {0, 2, 0, 255, 0}},
           {DType::Int16, {0, 2, -2, 32767, -32768}},
           {DType::Int4, {0, 2, -2, 7, -8}},
           {DType::UInt4, {0, 2, 0, 15, 0}},
           {DType::Int2, {0, 1, -2, 1, -2}},
       }) {
    const NNModule module =
        moduleOf("x f32[5]",
                 fmt::format("DequantizeLinear(QuantizeLinear(x, 1.0, output_dtype={}), 1.0)",
                             static_cast<int>(dtype)),
                 25);
    CHECK(evaluate(module, feeds).front().toDoubles() == want);
    CHECK(compile(module).run(feeds).front().toDoubles() == want);
  }
}

TEST_CASE("every loop for products of integers gives the exact sums of extreme bytes") {
  using namespace kernels::dense;
  constexpr std::int64_t kQuads = 5, kDepth = 4 * kQuads;
  std::vector<std::uint8_t> a(kIntegerRows * kDepth);
  std::vector<std::int8_t> panel(kIntegerPanel * kDepth);
  for (std::size_t at = 0; at < a.size(); ++at)
    a[at] = at % 7 < 5 ? 255 : static_cast<std::uint8_t>(at);
  for (std::size_t at = 0; at < panel.size(); ++at)
    panel[at] = static_cast<std::int8_t>(at % 11 < 8 ? 128 : at);
  const std::vector<std::uint32_t> twos(kIntegerPanel, 2);
  for (const IntegerLoop& loop : integerLoops()) {
    for (std::int64_t rows = 1; rows <= kIntegerRows; ++rows) {
      const std::int64_t columns = kIntegerPanel - 11 * (rows - 1);
      std::vector<std::int32_t> got(kIntegerRows * kIntegerPanel), want = got;
      loop.multiply({a.data(),
                     panel.data(),
                     rows,
                     kQuads,
                     {twos.data(), twos.data()},
                     {twos.data(), twos.data()},
                     got.data(),
                     columns,
                     kIntegerPanel});
      for (std::int64_t at = 0; at < rows * columns; ++at) {
        const std::int64_t row = at / columns, column = at % columns;
        std::int32_t& sum = want.data()[row * kIntegerPanel + column] = -8;
        for (std::int64_t k = 0; k < kDepth; ++k)
          sum += a.data()[row * kDepth + k] *
                 panel.data()[(k / 4 * kIntegerPanel + column) * 4 + k % 4];
      }
      CHECK_MESSAGE(got == want, loop.name, " with ", rows, " rows");
    }
  }
}

TEST_CASE("a large product of integers equals that of their wide copies") {
  const NNModule module =
      moduleOf("a u8[2,13,67]; b i8[67,131]; y u8[]; z i8[131]",
               "MatMulInteger(a * 28, b * 14, y, z), MatMul(Cast(a * 28, to=int32) - Cast(y, "
               "to=int32), Cast(b * 14, to=int32) - Cast(z, to=int32))");
  const auto results = compile(module).run({{"a", randomTensor(DType::UInt8, {2, 13, 67}, 1)},
                                            {"b", randomTensor(DType::Int8, {67, 131}, 2)},
                                            {"y", tensor("u8[]", {200})},
                                            {"z", randomTensor(DType::Int8, {131}, 3)}});
  CHECK(difference(results[0], results[1]) == "");
}

TEST_CASE("a zero point of the wrong shape is an error that names the node") {
  const NNModule module = moduleOf("q u8[2,3]; s f32[N]; z u8[M]", "DequantizeLinear(q, s, z)");
  const Feeds feeds{{"q", randomTensor(DType::UInt8, {2, 3}, 1)},
                    {"s", tensor("f32[3]", {1, 2, 3})},
                    {"z", tensor("u8[2]", {0, 0})}};
  CHECK_FAILS(evaluate(module, feeds), "DequantizeLinear");
  CHECK_FAILS(compile(module).run(feeds), "'y0'");
}

std::string paired(const std::string& value) {
  return "DequantizeLinear(QuantizeLinear(" + value + ", 0.1), 0.1)";
}

std::string optimizedNames(const std::string& outputs) {
  NNModule module = moduleOf("x f32[2,3]; b f32[2]", outputs);
  transforms::optimize(module);
  return join(operatorNames(module), " ");
}

TEST_CASE(
    "the optimiser keeps weights quantised and their groups whole, and simplifies across them") {
  const std::string weights =
      "DequantizeLinear(Reshape(Cast([1, 2, 3, 4, 5, 6], to=int8), [2, 3]), 0.1)";
  CHECK(optimizedNames("MatMul(x, Transpose(" + weights + ")) + b") ==
        "DequantizeLinear MatMul Add");
  CHECK(optimizedNames("Reshape(x, Shape(" + paired("Transpose(x)") + "))") == "Reshape");
  const std::string z = "Cast(3, to=uint8)", s = "0.1", both = ", " + s + ", " + z + ")";
  CHECK(optimizedNames("Transpose(DequantizeLinear(QuantizeLinear(Transpose(x)" + both + both +
                       ")") == "QuantizeLinear DequantizeLinear");
}

TEST_CASE("verification allows a rounding that moves one step, and catches a dropped pair") {
  const auto verifiedSteps = [](const char* rule) {
    const NNModule before = moduleOf("x f32[N,512]", paired("x * 3 * 7"));
    const transforms::OptimizeOptions options{.rules = rules::parseRules(rule)};
    NNModule after = before.copy();
    transforms::optimize(after, options);
    return transforms::verify(before, after, transforms::optimizePipeline(options)).verifiedSteps;
  };
  CHECK(verifiedSteps("approx rule r: x * 3 * 7 => x * 21.0001") > 0);
  CHECK_FAILS(verifiedSteps("approx rule drop: DequantizeLinear(QuantizeLinear(x, _), _) => x"),
              "'drop' changes");
}

TEST_CASE("a gradient passes straight through a pair inside its range, and through no other form") {
  const NNModule joint = withGradients(moduleOf("x f32[4]", paired("x")));
  const Feeds feeds{{"x", tensor("f32[4]", {-1, 0.33, 25, 26})},
                    {"y0_grad", tensor("f32[4]", {1, 2, 3, 4})}};
  CHECK(evaluate(joint, feeds).back().toDoubles() == std::vector<double>{0, 2, 3, 0});
  CHECK_FAILS(withGradients(moduleOf("x f32[2,3]; w u8[3,2]",
                                     "com.microsoft::DynamicQuantizeMatMul(x, w, 0.5)")),
              "quantis");
}

}  // namespace
}  // namespace nom::test
