#include <algorithm>
#include <cmath>

#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

/// The outputs, as types and elements, on x = [[1, 2, 3], [4, 5, 6]] and i = [[2, 0], [-1, 1]].
std::string on(std::string_view outputs, int opset = 20) {
  const Feeds feeds{{"x", tensor("f32[2,3]", {1, 2, 3, 4, 5, 6})},
                    {"i", tensor("i64[2,2]", {2, 0, -1, 1})}};
  std::string text;
  for (const TensorData& each :
       evaluate(moduleOf("x f32[A,B]; i i64[2,2]", outputs, opset), feeds)) {
    text += (text.empty() ? "" : " ") + toString(each) + elementsToString(each, 12);
  }
  return text;
}

TEST_CASE("movement kernels pick the right elements") {
  CHECK(on("Transpose(x)") == "f32[3,2][1, 4, 2, 5, 3, 6]");
  CHECK(on("Slice(x, [-1], [-9223372036854775807], [1], [-2])") == "f32[2,2][3, 1, 6, 4]");
  CHECK(on("Concat(x, -x, axis=-1)") == "f32[2,6][1, 2, 3, -1, -2, -3, 4, 5, 6, -4, -5, -6]");
  CHECK(on("Tile(i, [1, 2])") == "i64[2,4][2, 0, 2, 0, -1, 1, -1, 1]");
  CHECK(on("Expand(ReduceMax(x, [0]), [2, 1])") == "f32[2,3][4, 5, 6, 4, 5, 6]");
  CHECK(on("Gather(x, i, axis=1)") == "f32[2,2,2][3, 1, 3, 2, 6, 4, 6, 5]");
  CHECK(on("GatherElements(x, i, axis=1)") == "f32[2,2][3, 1, 6, 5]");
  CHECK(on("GatherND(Transpose(x), i)") == "f32[2][3, 6]");
  CHECK(on("Flatten(x, axis=0), Shape(x), Range(Size(x), 0, -4)") ==
        "f32[1,6][1, 2, 3, 4, 5, 6] i64[2][2, 3] i64[2][6, 2]");
  CHECK(on("SequenceAt(SplitToSequence(x, 2, axis=1), -1)") == "f32[2,1][3, 6]");
  CHECK(on("ConcatFromSequence(SequenceConstruct(i, -i), axis=-1, new_axis=1)") ==
        "i64[2,2,2][2, -2, 0, 0, -1, 1, 1, -1]");
}

TEST_CASE("products and reductions give the values worked out by hand") {
  CHECK(on("MatMul(x, Transpose(x))") == "f32[2,2][14, 32, 32, 77]");
  CHECK(on("MatMul(i, i)") == "i64[2,2][4, 0, -3, 1]");
  CHECK(on("MatMul(x, [1.0, 0.0, -1.0])") == "f32[2][-2, -2]");
  CHECK(on("Gemm(x, x, 1, transB=1, alpha=2, beta=3)") == "f32[2,2][31, 67, 67, 157]");
  CHECK(on("ReduceSum(x, [0], keepdims=0), ReduceMean(x), ReduceProd(x, [1])") ==
        "f32[3][5, 7, 9] f32[1,1][3.5] f32[2,1][6, 120]");
  CHECK(on("ReduceMax(Slice(x, [0], [0]), [0])") == "f32[1,3][-inf, -inf, -inf]");
}

TEST_CASE("composites follow from their bodies") {
  const auto near = [](std::string_view output, const std::vector<double>& want) {
    const Feeds feeds{{"x", tensor("f64[3]", {-1, 0, 2})}};
    return difference(evaluate(moduleOf("x f64[3]", output), feeds)[0], tensor("f64[3]", want),
                      1e-6);
  };
  CHECK(near("Softmax(x)", {0.0420101, 0.1141952, 0.8437947}) == "");
  CHECK(near("LogSoftmax(x + 1000)", {-3.1698460, -2.1698460, -0.1698460}) == "");
  CHECK(near("Gelu(x)", {-0.1586553, 0, 1.9544997}) == "");
  CHECK(near(R"(Gelu(x, approximate="tanh"))", {-0.1588080, 0, 1.9545977}) == "");
  CHECK(near("LayerNormalization(x, 2, 1, epsilon=0)", {-1.1380899, 0.4654775, 3.6726124}) == "");
  CHECK(near("Clip(x, max=1)", {-1, 0, 1}) == "");
}

TEST_CASE("integers wrap and truncate, and each step keeps its own type") {
  CHECK(on("Cast(i * 100, to=int8)") == "i8[2,2][-56, 0, -100, 100]");
  CHECK(on("i * 7 / -2, Mod(i, 3), Mod(i, 3, fmod=1)") ==
        "i64[2,2][-7, 0, 3, -3] i64[2,2][2, 0, 2, 1] i64[2,2][2, 0, -1, 1]");
  CHECK(on("Cast(x, to=float16) + 2048") == "f16[2,3][2048, 2050, 2052, 2052, 2052, 2054]");
  CHECK(on("Max(x / 0 * 0, 1)").find('1') == std::string::npos);
}

TEST_CASE("a fault at run time names the operator and the value") {
  CHECK_FAILS(on("Gather(x, i)"),
              "Gather (result 'y0'): the index 2 is out of range for a size of 2");
  CHECK_FAILS(on("1 / i"), "integer division by zero, at element 1");
  CHECK_FAILS(on("x + Transpose(x)"), "the shapes [2,3] and [3,2] do not broadcast");
  CHECK_FAILS(on("acme::Odd(x)"), "cannot run the operator acme::Odd");
}

TEST_CASE("feeds are held to the model's inputs") {
  const NNModule module = moduleOf("left f32[N,2]; right f32[N,2]", "left + right");
  const TensorData one = tensor("f32[1,2]", {1, 2}), two = tensor("f32[2,2]", {1, 2, 3, 4});
  CHECK_FAILS(evaluate(module, {{"left", one}}), "the input 'right' (f32[N,2]) was not given");
  CHECK_FAILS(evaluate(module, {{"left", one}, {"rigth", one}}), "did you mean 'right'");
  CHECK_FAILS(evaluate(module, {{"left", one}, {"right", two}}), "N is 1 in 'left'");
  CHECK_FAILS(evaluate(module, {{"left", one}, {"right", tensor("f64[1,2]", {1, 2})}}),
              "but got f64[1,2]");
}

TEST_CASE("a loop carries state, stacks its scans and reads outer values") {
  NNModule module;
  Builder b(module);
  const Val trips = b.input("n", type("i64[]")), x = b.input("x", type("f32[1]"));
  const NodeRef loop = b.begin(operatorNamed("Loop"), std::vector<NodeRef>{trips, b.absent(), x});
  Builder body = b.addBlock(loop, "body");
  body.input("i", type("i64[]"));
  body.output(body.input("go", type("bool[]")));
  const Val state = body.input("state", type("f32[1]"));
  body.output(state * x);
  body.output(-state);
  for (const NodeRef result : b.finish(loop, 2)) b.output(result);

  const auto run = [&](double count) {
    return evaluate(module, {{"n", tensor("i64[]", {count})}, {"x", tensor("f32[1]", {2})}});
  };
  CHECK(difference(run(3), {tensor("f32[1]", {16}), tensor("f32[3,1]", {-2, -4, -8})}) == "");
  CHECK(difference(run(0), {tensor("f32[1]", {2}), tensor("f32[0,1]", {})}) == "");
}

TEST_CASE("Dropout drops only in training, and scales what it keeps") {
  CHECK(on("Dropout(x, 0.5)") == "f32[2,3][1, 2, 3, 4, 5, 6]");
  const TensorData ones = tensor("f32[1000]", std::vector(1000, 1.0));
  const std::vector<double> got =
      evaluate(moduleOf("x f32[1000]", "Dropout(x, 0.75, 1, seed=1)"), {{"x", ones}})[0]
          .toDoubles();
  CHECK(std::ranges::count(got, 0) + std::ranges::count(got, 4) == 1000);
  CHECK(std::abs(std::ranges::count(got, 4) - 250) < 60);
}

}  // namespace
}  // namespace nom::test
