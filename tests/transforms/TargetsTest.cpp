#include <fmt/format.h>

#include "Rewritten.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Float16.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::test {
namespace {

using repr::NNModule;

NNModule atOpset(int opset, std::string_view inputs, std::string_view outputs) {
  NNModule lowered = verifiedRewrite(moduleOf(inputs, outputs, 29), {.opset = opset});
  // The writer refuses whatever breaks the opset.
  CHECK(converters::parseOnnx(converters::serializeOnnx(lowered)).opset == opset);
  return lowered;
}

NNModule fitted(std::string_view target, const NNModule& module) {
  return verifiedRewrite(module, {.target = rules::parseRules(target)});
}

TEST_CASE("an older opset gets the same results, and keeps dynamic sizes") {
  for (const char* outputs :
       {"Gelu(x)", "LayerNormalization(x, w)", "RMSNormalization(x, w)", "Softmax(x, axis=1)",
        "HardSwish(x)", "ReduceMean(x, [1])", "Trilu(x)", "Reshape(x, Shape(x, start=0, end=3))",
        "Pad(x, [1, 2], None, [-1])", "Pad(x, [0, 0, 1, 0, 0, 2], mode=\"wrap\")",
        "Where(GreaterOrEqual(x, w), x, w)", "LogCumSumExp(x, axis=0)",
        "CumProd(Tanh(x), -1, reverse=1, exclusive=1)",
        "AveragePool(x, kernel_shape=[2], dilations=[2], pads=[1,0])", "Mod(x, w)"}) {
    for (const int opset : {11, 13, 17}) {
      INFO(outputs, " at ", opset);
      const NNModule lowered = atOpset(opset, "x f32[N,3,4]; w f32[4]", outputs);
      CHECK(toString(repr::nn::getType(lowered.inputs()[0])) == "f32[N,3,4]");
    }
  }
}

TEST_CASE("what an older opset cannot say is refused by name") {
  CHECK_FAILS(atOpset(13, "x f32[1,8,1]; axis i64[]", "DFT(x, None, axis)"), "DFT");
  CHECK_FAILS(atOpset(9, "x f32[3]", "Relu(x)"), "can be lowered to opset 11");
}

TEST_CASE("the extreme of no elements stays that of its own type in an older opset") {
  const auto extreme = [](const char* type, const char* outputs) {
    NNModule module = moduleOf(fmt::format("x {}[N]", type), outputs, 24);
    transforms::optimize(module, {.opset = 11});
    return evaluate(module, {{"x", tensor(fmt::format("{}[0]", type), {})}}).at(0).intAt(0);
  };
  CHECK(extreme("bool", "ReduceMax(x)") == 0);
  CHECK(extreme("bool", "ReduceMin(x)") == 1);
  CHECK(extreme("i8", "ReduceMax(x)") == -128);
  CHECK(extreme("u8", "ReduceMin(x)") == 255);
}

TEST_CASE("a Fourier transform becomes products in an older opset") {
  for (const char* outputs :
       {"DFT(x)", "DFT(x, 9, onesided=1)", "DFT(z, 4, 0)", "DFT(z, inverse=1)",
        "DFT(z, inverse=1, onesided=1)", "DFT(z, 7, inverse=1, onesided=1)"}) {
    INFO(outputs);
    CHECK_HAS(sequenceOf(atOpset(13, "x f32[N,6,1]; z f32[3,5,2]", outputs)), "MatMul");
  }
}

TEST_CASE("a power of two types gets one type in opset 11") {
  for (const char* inputs : {"x f32[9]; y i64[9]", "x f32[9]; y f64[9]", "x f32[9]; y f16[9]"})
    CHECK_HAS(sequenceOf(atOpset(11, inputs, "Pow(x, y)")), "Cast Pow");
}

TEST_CASE("signed integers are shifted in an older opset") {
  const Feeds feeds{{"x", tensor("i8[4]", {-7, 100, -7, 5})},
                    {"n", tensor("i8[4]", {1, 1, 8, -1})}};
  const NNModule module =
      atOpset(13, "x i8[4]; n i8[4]",
              R"(BitShift(x, n, direction="LEFT"), BitShift(x, n, direction="RIGHT"))");
  CHECK(difference(evaluate(module, feeds),
                   {tensor("i8[4]", {-14, -56, 0, 0}), tensor("i8[4]", {-4, 50, -1, 0})}) == "");
}

TEST_CASE("a pool that leaves out its last window does not round up in an older opset") {
  const NNModule lowered =
      atOpset(13, "x f32[1,1,2,5]", "MaxPool(x, kernel_shape=[1,2], strides=[2,2], ceil_mode=1)");
  const repr::NodeRef pool = repr::nn::getProducer(lowered.outputs()[0]);
  CHECK(repr::nn::get<repr::NeuralNetOperator>(pool)->getInt("ceil_mode") == 0);
  CHECK(toString(repr::nn::getType(lowered.outputs()[0])) == "f32[1,1,1,3]");
}

TEST_CASE("a target gets only what it allows, by bodies, lowerings and its own rules") {
  const NNModule module = moduleOf("x f32[N,4]", "Gelu(Neg(x))");
  CHECK(sequenceOf(fitted("allow Gelu, Mul", module)) == "Mul Gelu");
  CHECK(sequenceOf(fitted("allow Add, Mul, Div, Erf, Neg", module)).find("Gelu") ==
        std::string::npos);
  CHECK(sequenceOf(fitted("allow Gelu, Sub\napprox rule mine: Neg(x) => 0 - x", module)) ==
        "Sub Gelu");
}

TEST_CASE("what a lowering computes from fixed sizes is folded") {
  CHECK(sequenceOf(fitted("allow ReduceSum, Div", moduleOf("x f32[2,4]", "ReduceMean(x, [1])"))) ==
        "ReduceSum Div");
}

TEST_CASE("a guard narrows what a target allows, and what is left is listed with a rule") {
  const char* target = "allow MatMul(x, w) if rank(x) == 2";
  CHECK(sequenceOf(fitted(target, moduleOf("x f32[2,2]", "MatMul(x, x)"))) == "MatMul");
  CHECK_FAILS(fitted(target, moduleOf("x f32[2,2,2]", "MatMul(x, x)")), "rank(x) == 2");
  CHECK_FAILS(fitted(target, moduleOf("x f32[2]", "Erf(x)")), "rule lower_erf: Erf(x1) => ...");
}

TEST_CASE("a target whose rule undoes a lowering ends") {
  NNModule module = moduleOf("x f32[2]", "Neg(x)");
  CHECK_THROWS(transforms::optimize(
      module, {.target = rules::parseRules("allow Mul\nrule back: x * -1 => Neg(x)")}));
}

TEST_CASE("a transposed convolution becomes a convolution") {
  for (const char* attributes :
       {"strides=[2,3]", "strides=[2,2], pads=[1,0,3,1], output_padding=[1,0]",
        "group=2, dilations=[2,1], strides=[1,2], pads=[3,0,0,0]"}) {
    INFO(attributes);
    const NNModule module =
        moduleOf("x f32[N,4,5,6]",
                 fmt::format("ConvTranspose(x, {}, {})", someWeights({4, 3, 2, 3}), attributes));
    CHECK_HAS(sequenceOf(fitted("allow Conv, Pad, Reshape, Shape, Slice, Gather, Concat", module)),
              "Conv");
  }
}

TEST_CASE("a short loop and the sequence that it fills are written out") {
  const NNModule module = converters::parseIrText(R"(graph(%x : Float(2)):
    %n : Long() = onnx::Constant[value={3}]()
    %none = onnx::SequenceEmpty()
    %last, %all, %rows = onnx::Loop(%n, None, %x, %none)
      block0(%i : Long(), %go : Bool(), %a : Float(2), %some : Float[]):
        %b = onnx::Add(%a, %x)
        %more = onnx::SequenceInsert(%some, %b)
        -> (%go, %b, %more, %a)
    %y = onnx::ConcatFromSequence[axis=0](%all)
    return (%y, %rows)
    with model[opset=20])");
  const NNModule flat = fitted("allow Loop, Add, Concat, Reshape", module);
  CHECK(difference(evaluate(flat, {{"x", tensor("f32[2]", {1, 10})}}),
                   {tensor("f32[6]", {2, 20, 3, 30, 4, 40}),
                    tensor("f32[3,2]", {1, 10, 2, 20, 3, 30})}) == "");
}

TEST_CASE("float16 keeps a sum of squares that would overflow in float32") {
  NNModule module = moduleOf("x f32[2,64]", fmt::format("MatMul(x / Sqrt(ReduceMean(x * x, [1]) + "
                                                        "1e-12), {})",
                                                        someWeights({64, 8})));
  transforms::optimize(module);
  const Feeds data{{"x", tensor("f32[2,64]", std::vector(128, 900.0))}};
  const std::vector<TensorData> want = evaluate(module, data);
  repr::Rewriter rw(module);
  const transforms::Float16Report report = transforms::convertToFloat16(rw, data);
  CHECK(report.converted > 0);
  CHECK(!report.kept.empty());
  CHECK(report.errors.at(0).second < 0.02);
  CHECK(difference(evaluate(module, data), want, 0.02) == "");
}

TEST_CASE("regions are as large as they can be without a cycle") {
  const rules::RuleSet target = rules::parseRules("allow Relu, Add, Tanh");
  const auto countIn = [&](const char* outputs) {
    const NNModule original = moduleOf("x f32[N]", outputs);
    NNModule module = original.copy();
    repr::Rewriter rw(module);
    const std::size_t count = transforms::partition(rw, target).size();
    checkWellFormed(module);
    const Feeds feeds{{"x", tensor("f32[3]", {-1, 0.5, 2})}};
    CHECK(difference(evaluate(module, feeds), evaluate(original, feeds)) == "");
    return count;
  };
  CHECK(countIn("Tanh(Relu(x)) + Sin(x)") == 1);
  CHECK(countIn("Tanh(Sin(Relu(x)))") == 2);
  CHECK(countIn("Sin(x)") == 0);
}

}  // namespace
}  // namespace nom::test
