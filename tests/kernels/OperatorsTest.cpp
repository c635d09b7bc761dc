// The layers and the index operators, against values worked out on paper.
#include <cmath>

#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using Tensors = std::vector<TensorData>;
using namespace std::string_literals;

Tensors run(std::string_view name, const Tensors& operands, Attributes attributes = {},
            std::size_t results = 1, int opset = kNewestOpset) {
  const auto op = NeuralNetOperator::create(*findOperator(name, opset), std::move(attributes));
  return evaluateOperator(*op, operands, results);
}

std::string text(const Tensors& tensors) {
  std::string all;
  for (const TensorData& each : tensors)
    all += (all.empty() ? "" : " ") + toString(each) + elementsToString(each, 16);
  return all;
}

std::string near(const Tensors& got, std::string_view type, const std::vector<double>& want) {
  return difference(got.back(), tensor(type, want), 1e-5);
}

std::string typeOf(std::string_view inputs, std::string_view output) {
  const NNModule module = moduleOf(inputs, output, kNewestOpset);
  return toString(nn::getType(module.outputs()[0]));
}

TensorData ints(const Ints& values) { return TensorData::of(values); }
TensorData line() { return tensor("f32[1,1,4]", {1, 2, 3, 4}); }
TensorData matrix() { return tensor("f32[2,3]", {1, 5, 5, 4, 0, 6}); }

TEST_CASE("convolutions honour strides, dilations, padding and groups") {
  const TensorData w = tensor("f32[1,1,2]", {1, 10});
  CHECK(text(run("Conv", {line(), w, tensor("f32[1]", {100})})) == "f32[1,1,3][121, 132, 143]");
  CHECK(text(run("Conv", {line(), w}, {{"dilations", Ints{2}}, {"pads", Ints{1, 0}}})) ==
        "f32[1,1,3][20, 31, 42]");
  CHECK(text(run("Conv", {line(), w}, {{"auto_pad", "SAME_LOWER"s}})) ==
        "f32[1,1,4][10, 21, 32, 43]");
  CHECK(text(run("Conv", {line().reshaped({1, 2, 2}), w.reshaped({2, 1, 1})}, {{"group", 2}})) ==
        "f32[1,2,2][1, 2, 30, 40]");
  CHECK(text(run("ConvTranspose", {line(), w})) == "f32[1,1,5][1, 12, 23, 34, 40]");
  CHECK(text(run("ConvTranspose", {line(), w}, {{"strides", Ints{2}}, {"pads", Ints{1, 2}}})) ==
        "f32[1,1,5][10, 2, 20, 3, 30]");
}

TEST_CASE("a convolution over many tiles equals the sum of two slices") {
  const Feeds feeds{{"x", randomTensor(DType::Float32, {1, 1, 600000}, 1)},
                    {"w", tensor("f32[1,1,2]", {1, 1})}};
  const Tensors got = evaluate(moduleOf("x f32[1,1,600000]; w f32[1,1,2]",
                                        "Conv(x, w), Slice(ConvTranspose(x, w), [1], [-1], [2]), "
                                        "Slice(x, [0], [-1], [2]) + Slice(x, [1], [600000], [2])"),
                               feeds);
  CHECK(difference(got[0], got[2], 1e-6) == "");
  CHECK(difference(got[1], got[2], 1e-6) == "");
}

TEST_CASE("pools count padding only when asked, and report the first maximum") {
  Attributes window{
      {"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"pads", Ints{1, 0}}, {"ceil_mode", 1}};
  CHECK(text(run("AveragePool", {line()}, window)) == "f32[1,1,3][1, 2.5, 4]");
  window.push_back({"count_include_pad", 1});
  CHECK(text(run("AveragePool", {line()}, window)) == "f32[1,1,3][0.5, 2.5, 4]");
  const TensorData image = matrix().reshaped({1, 1, 2, 3});
  CHECK(text(run("MaxPool", {image}, {{"kernel_shape", Ints{1, 2}}}, 2)) ==
        "f32[1,1,2,2][5, 5, 4, 6] i64[1,1,2,2][1, 1, 3, 5]");
  CHECK(text(run("MaxPool", {image}, {{"kernel_shape", Ints{2, 2}}, {"storage_order", 1}}, 2)) ==
        "f32[1,1,1,2][5, 6] i64[1,1,1,2][2, 5]");
}

TEST_CASE("SAME padding crops for a long stride, and counts the dilation of a pool") {
  const auto pool = [](std::int64_t size, std::int64_t stride, std::int64_t dilation) {
    return text(run("MaxPool", {line()},
                    {{"kernel_shape", Ints{size}},
                     {"strides", Ints{stride}},
                     {"dilations", Ints{dilation}},
                     {"auto_pad", "SAME_UPPER"s}}));
  };
  CHECK(pool(1, 4, 1) == "f32[1,1,1][2]");
  CHECK(pool(2, 1, 2) == "f32[1,1,4][2, 3, 4, 3]");
}

TEST_CASE("Pad crops before it repeats, and Resize interpolates between centres") {
  const TensorData x = line().reshaped({4});
  CHECK(text(run("Pad", {x, ints({1, -2})})) == "f32[3][0, 1, 2]");
  CHECK(text(run("Pad", {x, ints({-1, 3})}, {{"mode", "reflect"s}})) == "f32[6][2, 3, 4, 3, 2, 3]");
  CHECK(text(run("Pad", {x, ints({2, -1})}, {{"mode", "wrap"s}})) == "f32[5][2, 3, 1, 2, 3]");
  CHECK(text(run("Resize", {x, {}, {}, ints({8})}, {{"mode", "linear"s}})) ==
        "f32[8][1, 1.25, 1.75, 2.25, 2.75, 3.25, 3.75, 4]");
  CHECK(text(run("Resize", {x, {}, tensor("f32[1]", {0.6})},
                 {{"mode", "linear"s}, {"coordinate_transformation_mode", "align_corners"s}})) ==
        "f32[2][1, 4]");
}

TEST_CASE("rankings, running sums and scatters follow their indices") {
  CHECK(text(run("ArgMax", {matrix()}, {{"axis", 1}, {"select_last_index", 1}})) ==
        "i64[2,1][2, 2]");
  CHECK(text(run("ArgMin", {matrix()}, {{"keepdims", 0}})) == "i64[3][0, 1, 0]");
  CHECK(text(run("TopK", {matrix(), ints({2})}, {}, 2)) ==
        "f32[2,2][5, 5, 6, 4] i64[2,2][1, 2, 2, 0]");
  CHECK(text(run("CumSum", {matrix(), ints({-1})}, {{"exclusive", 1}, {"reverse", 1}})) ==
        "f32[2,3][10, 5, 0, 6, 6, 0]");
  CHECK(text(run("NonZero", {matrix()})) == "i64[2,5][0, 0, 0, 1, 1, 0, 1, 2, 0, 2]");
  CHECK(text(run("ScatterElements", {ints({1, 2, 3}), ints({-1, 2}), ints({10, 20})},
                 {{"reduction", "add"s}})) == "i64[3][1, 2, 33]");
  CHECK(text(run("ScatterND", {matrix(), ints({1}), tensor("f32[3]", {7, 8, 9})})) ==
        "f32[2,3][1, 5, 5, 7, 8, 9]");
  CHECK(text(run("Trilu", {matrix(), ints({1})})) == "f32[2,3][0, 5, 5, 0, 0, 6]");
  CHECK(text(run("OneHot", {ints({-1, 5}), ints({2}), ints({7, 9})})) == "i64[2,2][7, 9, 7, 7]");
}

TEST_CASE("Einsum takes diagonals, broadcasts and contracts") {
  const auto einsum = [](const char* equation, const Tensors& operands) {
    return text(run("Einsum", operands, {{"equation", std::string(equation)}}));
  };
  CHECK(einsum("ii->i", {line().reshaped({2, 2})}) == "f32[2][1, 4]");
  CHECK(einsum("ij,kj", {matrix(), matrix()}) == "f32[2,2][51, 34, 34, 52]");
  CHECK(einsum("...j,j->...", {matrix(), tensor("f32[1]", {2})}) == "f32[2][22, 20]");
  CHECK(einsum("i,j,i->j", {ints({1, 2}), ints({1, 10, 100}), ints({3, 4})}) ==
        "i64[3][11, 110, 1100]");
}

TEST_CASE("attention and the losses weigh what is not masked") {
  const TensorData zeros = tensor("f32[1,1,2,1]", {0, 0}), v = tensor("f32[1,1,2,1]", {2, 6});
  CHECK(text(run("Attention", {zeros, zeros, v}, {{"is_causal", 1}})) == "f32[1,1,2,1][2, 4]");
  CHECK(text(run("Attention", {zeros, zeros, v, tensor("bool[2,2]", {0, 1, 0, 0})})) ==
        "f32[1,1,2,1][6, 0]");
  CHECK(text(run("NegativeLogLikelihoodLoss", {matrix(), ints({-100, 2})},
                 {{"ignore_index", -100}})) == "f32[]-6");
  CHECK(near(run("SoftmaxCrossEntropyLoss", {zeros.reshaped({1, 2}), ints({1})}), "f32[]",
             {std::log(2)}) == "");
}

TEST_CASE("older opsets keep their meanings") {
  const TensorData x = line().reshaped({4}), two = tensor("f32[1]", {2}),
                   one = tensor("f32[1]", {1});
  CHECK(text(run("Resize", {x, tensor("f32[1]", {0.75})}, {}, 1, 10)) == "f32[3][1, 3, 4]");
  CHECK(text(run("TopK", {x}, {{"k", 1}}, 2, 9)) == "f32[1][4] i64[1][3]");
  CHECK(text(run("Dropout", {two}, {}, 2, 7)) == "f32[1][2] f32[1][0]");
  const TensorData pair = tensor("f32[1,2]", {1, 3});
  CHECK(text(run("GroupNormalization", {pair, two, one}, {{"num_groups", 1}, {"epsilon", 0.0}}, 1,
                 18)) == "f32[1,2][-1, 3]");
  CHECK(text(run("BatchNormalization", {pair.reshaped({2, 1}), two, one, one, two},
                 {{"epsilon", 0.0}, {"momentum", 0.5}}, 3, 9)) ==
        "f32[2,1][-1, 3] f32[1][1.5] f32[1][1.5]");
  const TensorData each = pair.reshaped({1, 2}), ones = tensor("f32[1,2]", {1, 1});
  CHECK(text(run("BatchNormalization", {pair.reshaped({1, 1, 2}), each, each, ones, ones},
                 {{"epsilon", 0.0}, {"spatial", 0}}, 1, 7)) == "f32[1,1,2][1, 9]");
}

TEST_CASE("named dimensions pass through the layers") {
  CHECK(typeOf("x f32[N,4,H]; w f32[4,3,2]", "ConvTranspose(x, w, strides=[2])") == "f32[N,3,2*H]");
  CHECK(typeOf("x f32[N,8,H,W]", "DepthToSpace(x, blocksize=2)") == "f32[N,2,2*H,2*W]");
  CHECK(typeOf("x f32[B,S,4]; y f32[4,T]", "Einsum(x, y, equation=\"bsd,dt->tb\")") == "f32[T,B]");
  CHECK(typeOf("q f32[B,S,8]; v f32[B,S,6]", "Attention(q, q, v, q_num_heads=2, kv_num_heads=2)") ==
        "f32[B,S,6]");
}

TEST_CASE("operands and attributes that do not fit are refused by their cause") {
  const TensorData w = tensor("f32[1,1,2]", {1, 10});
  CHECK_FAILS(run("Conv", {line(), w.reshaped({1, 2, 1})}), "take 2 channels");
  CHECK_FAILS(run("Conv", {line(), w}, {{"strides", Ints{0}}}), "'strides' needs 1 numbers");
  CHECK_FAILS(run("Conv", {line(), w}, {{"group", 0}}), "into 0 groups");
  CHECK_FAILS(run("Conv", {w, line()}), "does not fit axis 2");
  CHECK_FAILS(run("ConvTranspose", {line(), w, w.reshaped({2})}), "'B' must be f32[1]");
  CHECK_FAILS(run("MaxPool", {line()}, {{"kernel_shape", Ints{1}}, {"pads", Ints{1, 0}}}),
              "nothing but padding");
  CHECK_FAILS(run("Pad", {ints({1}), ints({-1, 1})}, {{"mode", "edge"s}}), "no element to repeat");
  CHECK_FAILS(run("Resize", {ints({1})}), "either scales or sizes");
  CHECK_FAILS(run("TopK", {matrix(), ints({4})}), "cannot take 4 of 3");
  CHECK_FAILS(run("ScatterND", {ints({1}), tensor("i64[1,1]", {1}), ints({1})}), "out of range");
  CHECK_FAILS(run("ScatterElements", {ints({1}), ints({0, 0}), ints({1})}), "'updates' must be");
  CHECK_FAILS(run("Einsum", {matrix()}, {{"equation", "ijk"s}}),
              "does not fit an operand of rank 2");
  CHECK_FAILS(run("NegativeLogLikelihoodLoss", {matrix(), ints({0, 3})}), "out of range");
}

}  // namespace
}  // namespace nom::test
