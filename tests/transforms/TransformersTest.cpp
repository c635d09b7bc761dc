#include <algorithm>
#include <cmath>
#include <limits>

#include "Rewritten.h"

namespace nom::test {
namespace {

constexpr const char* kHeads =
    "q f32[B,4,S,2]; k f32[B,4,2,T]; v f32[B,4,T,2]; m f32[B,1,1,T]; keep bool[B,1,S,T]";

repr::NNModule fused(std::string_view inputs, std::string_view outputs) {
  return verifiedRewrite(moduleOf(inputs, outputs, 24));
}

bool holds(const repr::NNModule& module, const char* name) {
  return std::ranges::count(operatorNames(module), name) > 0;
}

TEST_CASE("attention is formed wherever its scale stands, and whatever its mask is") {
  for (const char* weights : {
           "Softmax(MatMul(q, k))",
           "Softmax(MatMul(q, k) / 3 + m)",
           "Softmax(m + MatMul(q * 0.5, k * 0.25))",
           "Softmax(Tanh(MatMul(q, k) * 0.5 / 30) * 30 + m)",
           "Softmax(MatMul(q, k) + m + Where(keep, CastLike(0, q), -inf))",
           "Softmax(Where(keep, MatMul(q, k) * 0.5, -3.4028234663852886e38) + m)",
           "Where(IsNaN(p), 0, p) let p = Softmax(MatMul(q, k) + Where(keep, CastLike(0, q), "
           "-inf))",
       }) {
    INFO(std::string(weights));
    const std::string_view text = weights;
    const std::size_t lets = std::min(text.find(" let"), text.size());
    const repr::NNModule module =
        fused(kHeads, fmt::format("MatMul({}, v){}", text.substr(0, lets), text.substr(lets)));
    CHECK(holds(module, "Attention"));
    for (const char* gone : {"Softmax", "MatMul", "Mul", "Div"}) CHECK_FALSE(holds(module, gone));
  }
  CHECK(holds(fused("q f32[B,S,2]; k f32[B,2,T]; v f32[B,T,2]; m f32[B,1,T]",
                    "MatMul(Softmax(MatMul(q, k) + m), v)"),
              "Attention"));
}

TEST_CASE("rows that are masked out whole keep their results") {
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  const char* inputs = "q f32[1,1,2,1]; k f32[1,1,1,2]; v f32[1,1,2,1]; m f32[2,2]";
  const Feeds feeds{{"q", tensor("f32[1,1,2,1]", {1, 1})},
                    {"k", tensor("f32[1,1,1,2]", {0, 9})},
                    {"v", tensor("f32[1,1,2,1]", {2, 4})},
                    {"m", tensor("f32[2,2]", {kLowest, kLowest, -HUGE_VAL, -HUGE_VAL})}};
  const repr::NNModule module =
      fused(inputs, "MatMul(Where(IsNaN(p), 0, p), v) let p = Softmax(MatMul(q, k) + m)");
  CHECK(evaluate(module, feeds).front().toDoubles() == std::vector<double>{3, 0});
  // ONNX Runtime would take the lowest float for -inf.
  CHECK_HAS(show(module), "Where(Equal(m, -3.4028235e+38), -3.4028233e+38, m)");
  // In float16 the sum with such a mask is rounded, and in the operator it is not.
  const char* half = "q f16[1,1,2,2]; v f16[1,1,2,2]; m f16[2,2]; keep bool[2,2]";
  CHECK_FALSE(holds(fused(half, "MatMul(Softmax(MatMul(q, q) + m), v)"), "Attention"));
  CHECK(holds(fused(half, "MatMul(Softmax(MatMul(q, q) + Where(keep, CastLike(0, q), -inf)), v)"),
              "Attention"));
}

TEST_CASE("weights that are an output too are not computed twice") {
  CHECK_FALSE(holds(fused(kHeads, "MatMul(p, v), p let p = Softmax(MatMul(q, k))"), "Attention"));
}

TEST_CASE("grouped heads are not repeated, and a cache goes into the operator") {
  const std::string outputs =
      "MatMul(Softmax(MatMul(q, Transpose(Reshape(Expand(Unsqueeze(keys, [2]), [1, 1, 2, 1, 1]), "
      "[1, 4, -1, 2]), perm=[0, 1, 3, 2])) + m), "
      "Reshape(Expand(Unsqueeze(values, [2]), [1, 1, 2, 1, 1]), [1, 4, -1, 2])), keys, values "
      "let keys = Concat(pk, k, axis=2), values = Concat(pv, v, axis=2)";
  const repr::NNModule module = fused(
      "q f32[1,4,S,2]; k f32[1,2,S,2]; v f32[1,2,S,2]; pk f32[1,2,P,2]; pv f32[1,2,P,2]; m f32[1]",
      outputs);
  const repr::NodeRef attention = repr::nn::getProducer(module.outputs()[0]);
  CHECK(repr::nn::getOutputs(attention) == module.outputs());
  CHECK(repr::nn::getInput(attention, 1) == module.inputs()[1]);
  // Copies of all heads, one after the other, are not groups.
  CHECK(holds(fused("q f32[1,4,3,2]; k f32[1,2,3,2]",
                    "Attention(q, r, r) let r = Reshape(Expand(Unsqueeze(k, [1]), [1, 2, 1, 1, "
                    "1]), [1, 4, 3, 2])"),
              "Expand"));
}

TEST_CASE("a constant mask that is causal, or hides nothing, is left out") {
  const auto with = [](const char* mask) {
    return show(
        fused("q f32[1,1,2,2]", fmt::format("Attention(q, q, q, Reshape({}, [2, 2]))", mask)));
  };
  CHECK(with("[0, -inf, 0, 0]") == "Attention(q, q, q, is_causal=1)");
  CHECK(with("[0.0, 0, 0, 0]") == "Attention(q, q, q)");
  CHECK_HAS(with("[0, 0, -inf, 0]"), "-inf");
}

TEST_CASE("rotate-half becomes RotaryEmbedding if both halves have the same angles") {
  const auto rotated = [](const char* inputs, const char* angles) {
    return holds(fused(inputs, fmt::format("x * Cos(t) + Concat(-Slice(x, [2], [4], [3]), Slice(x, "
                                           "[0], [2], [3]), axis=-1) * Sin(t) let t = {}",
                                           angles)),
                 "RotaryEmbedding");
  };
  CHECK(rotated("x f32[B,3,S,4]; a f32[1,S,2]", "Unsqueeze(Concat(a, a, axis=-1), [1])"));
  CHECK(rotated("x f32[B,S,3,4]; a f32[S,1,2]", "Concat(a, a, axis=-1) * 2"));
  CHECK(rotated("x f32[B,3,2,4]", "Reshape([1.0, 2, 1, 2, 3, 4, 3, 4], [2, 4])"));
  CHECK_FALSE(rotated("x f32[B,3,2,4]", "Reshape([1.0, 2, 1, 2, 3, 4, 4, 3], [2, 4])"));
  CHECK_FALSE(rotated("x f32[B,3,S,4]; a f32[S,4]", "a * 2"));
  CHECK_FALSE(rotated("x f32[B,3,S,4]; a f32[3,S,2]", "Concat(a, a, axis=-1)"));
  CHECK(holds(fused("x f32[B,3,S,4]; c f32[S,2]; s f32[S,2]",
                    "Concat(a * c - b * s, b * c + a * s, axis=3) let a = Slice(x, [0], [2], [3]), "
                    "b = Slice(x, [2], [4], [3])"),
              "RotaryEmbedding"));
}

TEST_CASE("what a newer opset would allow is named") {
  const auto gains = [](int opset) {
    return transforms::gainsOfNewerOpset(
        verifiedRewrite(moduleOf(kHeads, "MatMul(Softmax(MatMul(q * Sigmoid(q), k)), v)", opset)));
  };
  CHECK(gains(18).opset == 24);
  CHECK(gains(18).operators == Names{"Swish", "Attention"});
  CHECK(gains(23).operators == Names{"Swish"});
  CHECK(gains(24).opset == 0);
}

}  // namespace
}  // namespace nom::test
