// Values and gradients at which a textbook formula cancels or overflows, and those of Attention.
#include <fmt/core.h>

#include <cmath>

#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

/// To a relative 1e-4 of each element, however small, in the plain evaluator and compiled.
void checkResult(const NNModule& module, const Feeds& feeds, std::size_t output,
                 const std::vector<double>& want) {
  for (const auto& results : {evaluate(module, feeds), compile(module).run(feeds)}) {
    const std::vector<double> got = results.at(output).toDoubles();
    REQUIRE(got.size() == want.size());
    for (std::size_t index = 0; index < want.size(); ++index) {
      INFO("element ", index, " is ", got[index], ", not ", want[index]);
      CHECK((got[index] == want[index] ||
             std::abs(got[index] - want[index]) <= 1e-4 * std::abs(want[index])));
    }
  }
}

void checkGradient(const std::string& formula, const std::vector<double>& x,
                   const std::vector<double>& want) {
  INFO(formula);
  const std::string typeText = fmt::format("f32[{}]", x.size());
  const NNModule module =
      withGradients(moduleOf("x " + typeText, "ReduceSum(" + formula + ", keepdims=0)"));
  checkResult(module, {{"x", tensor(typeText, x)}, {"y0_grad", tensor("f32[]", {1})}}, 1, want);
}

TEST_CASE("gradients keep their digits in the tails") {
  checkGradient("Elu(x)", {-30, 100}, {std::exp(-30), 1});
  checkGradient("Celu(x, alpha=2.0)", {-60}, {std::exp(-30)});
  checkGradient("Selu(x, alpha=2.0, gamma=3.0)", {-30}, {6 * std::exp(-30)});
  checkGradient("Tanh(x)", {-15, 0, 15}, {4 * std::exp(-30), 1, 4 * std::exp(-30)});
  checkGradient("Sigmoid(x)", {-30, 0, 30}, {std::exp(-30), 0.25, std::exp(-30)});
  checkGradient("Softplus(x)", {-30, 0, 200}, {std::exp(-30), 0.5, 1});
  checkGradient("Softsign(x)", {1e9}, {1e-18});
  checkGradient("Asinh(x)", {-1e30, 0, 1e30}, {1e-30, 1, 1e-30});
  checkGradient("Acosh(x)", {1e30}, {1e-30});
  checkGradient("Atan(x) * 1e30", {1e25}, {1e-20});
  const double near = 1 - 0x1p-13 - 0x1p-24;
  checkGradient("Atanh(x)", {near}, {1 / (1 - near * near)});
  checkGradient("Asin(x)", {near}, {1 / std::sqrt(1 - near * near)});
  checkGradient("ReduceLogSumExp(x)", {1e9, 1e9}, {0.5, 0.5});
  checkGradient("ReduceProd(x)", {1e-30, 1e-30}, {1e-30, 1e-30});
}

TEST_CASE("three equal operands of a Max share its gradient equally") {
  checkGradient("Max(x, x * 2 - 1, x * 6 - 5)", {1}, {3});
  checkGradient("Min(x, x * 2 - 1, x * 6 - 5, x + 1)", {1}, {3});
}

TEST_CASE("no NaN comes back from a softmax row that is masked out and cleared") {
  for (const char* op : {"Softmax", "LogSoftmax"})
    checkGradient(fmt::format("Where(Less(x, x), {}(x + -inf), 0)", op), {1, 2}, {0, 0});
}

TEST_CASE("a pool's window of nothing but -inf gives its gradient to its own first element") {
  checkGradient("MaxPool(Reshape(x, [1, 1, 4]), kernel_shape=[2], strides=[2])",
                {1, 2, -HUGE_VAL, -HUGE_VAL}, {0, 1, 1, 0});
}

TEST_CASE("a convolution of padding alone has an empty gradient") {
  const NNModule module = withGradients(
      moduleOf("x f32[1,1,N]; w f32[1,1,2]", "Conv(x, w, pads=[2, 0])"), {.wrt = {"x"}});
  const Feeds feeds{{"x", tensor("f32[1,1,0]", {})},
                    {"w", tensor("f32[1,1,2]", {1, 1})},
                    {"y0_grad", tensor("f32[1,1,1]", {1})}};
  CHECK(evaluate(module, feeds)[1].shape() == Shape{1, 1, 0});
  // ONNX Runtime refuses a ConvTranspose with an empty result.
  CHECK(std::ranges::count(operatorNames(module), "Pad") == 1);
}

TEST_CASE("a row of equal numbers normalises to zeros") {
  const NNModule module = moduleOf("x f32[1,768]", "LayerNormalization(x, [1], epsilon=1e-12)");
  for (const double each : {0.1, 1234.567, -3e7})
    checkResult(module, {{"x", tensor("f32[1,768]", std::vector(768, each))}}, 0,
                std::vector(768, 0.0));
}

TEST_CASE("a tiny cross-entropy loss is not 0") {
  const NNModule module =
      moduleOf("x f32[1,2]", "SoftmaxCrossEntropyLoss(x, [0]), ReduceLogSumExp(x)");
  for (const std::size_t output : {0U, 1U})
    checkResult(module, {{"x", tensor("f32[1,2]", {0, -30})}}, output, {std::exp(-30)});
}

TEST_CASE("a dilated pool with SAME padding keeps its size") {
  const NNModule module = moduleOf(
      "x f32[1,1,5]", R"(AveragePool(x, kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER"))");
  checkResult(module, {{"x", tensor("f32[1,1,5]", {0, 1, 2, 3, 4})}}, 0, {1, 1, 2, 3, 3});
}

/// Two queries on four keys. The values are 1, 2, 4 and 8, and the scores 0, 0, 0 and `last`.
void checkAttention(const std::string& more, const std::vector<double>& want, double last = 0,
                    std::size_t output = 0) {
  INFO(more);
  NNModule parts = moduleOf("q f32[1,1,2,1]; k f32[1,1,4,1]; v f32[1,1,4,1]",
                            "Attention(q, k, v, " + more + ")", 25);
  const NodeRef op = nn::getProducer(parts.outputs()[0]);
  Builder b(parts);
  b.output(b.ops(4, nn::getDef(op), nn::getInputs(op),
                 nn::get<NeuralNetOperator>(op)->getAttributes())[3]);
  checkResult(parts,
              {{"q", tensor("f32[1,1,2,1]", {1, 1})},
               {"k", tensor("f32[1,1,4,1]", {0, 0, 0, last})},
               {"v", tensor("f32[1,1,4,1]", {1, 2, 4, 8})}},
              output, want);
}

TEST_CASE("Attention caps its scores before it masks them") {
  const std::string call = "CastLike([0, 0, -inf, -inf], q), softcap=1.0";
  checkAttention(call, {1.5, 1.5}, 100);
  checkAttention(call + ", qk_matmul_output_mode=1", {0, 0, 0, 1, 0, 0, 0, 1}, 100, 1);
  checkAttention(call + ", qk_matmul_output_mode=2",
                 {0, 0, -HUGE_VAL, -HUGE_VAL, 0, 0, -HUGE_VAL, -HUGE_VAL}, 100, 1);
}

TEST_CASE("a query that sees no key gets zeros") {
  checkAttention("Cast(Reshape([0, 0, 0, 0, 1, 0, 0, 1], [2, 4]), to=bool)", {0, 4.5});
  checkAttention("None, None, None, [1], is_causal=1", {0, 1});
}

TEST_CASE("causal edges and windows count from the end of the filled cache") {
  checkAttention("is_causal=1", {1, 1.5});
  checkAttention("None, None, None, [3], is_causal=1", {1.5, 7.0 / 3});
  checkAttention("None, None, None, [4], is_causal=1, left_window_size=1", {3, 6});
  checkAttention("left_window_size=0, right_window_size=1", {1.5, 3});
}

}  // namespace
}  // namespace nom::test
