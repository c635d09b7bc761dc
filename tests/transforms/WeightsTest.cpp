// The built-in rules that compute new weights.
#include "Rewritten.h"

namespace nom::test {
namespace {

std::string merged(std::string_view inputs, const std::string& outputs) {
  return sequenceOf(verifiedRewrite(moduleOf(inputs, outputs)));
}

TEST_CASE("the branches of a RepVGG block become one convolution") {
  for (const std::int64_t groups : {1, 2}) {
    const std::string wide = fmt::format("Conv(x, {}, pads=[1, 1, 1, 1], group={})",
                                         someWeights({4, 4 / groups, 3, 3}), groups);
    const std::string narrow =
        fmt::format("Conv(x, {}, {}, group={})", someWeights({4, 4 / groups, 1, 1}, 5),
                    someWeights({4}), groups);
    const std::string norm =
        "BatchNormalization(x, [1, 2, 3, 4], [4, 3, 2, 1], [0, 1, 0, 1], [1, 2, 2, 1])";
    CHECK(merged("x f32[N,4,5,5]", fmt::format("{} + {} + {}", narrow, wide, norm)) == "Conv");
  }
  // These windows are as large as each other, but lie in different places.
  CHECK(merged("x f32[N,1,5]", fmt::format("Conv(x, {}, pads=[1, 0]) + Conv(x, {}, pads=[0, 1])",
                                           someWeights({1, 1, 2}), someWeights({1, 1, 2}, 3))) ==
        "Conv Conv Add");
}

TEST_CASE("an adapter is merged into the weights beside it") {
  const std::string adapter =
      fmt::format("MatMul(MatMul(x, {}), {})", someWeights({6, 2}), someWeights({2, 5}, 1));
  CHECK(merged("x f32[N,3,6]", fmt::format("MatMul(x, {}) + {} + {} * 2", someWeights({6, 5}),
                                           someWeights({5}), adapter)) == "MatMul Add");
  CHECK(merged("x f32[N,6]", fmt::format("{} + MatMul(x, {})", adapter, someWeights({6, 5}))) ==
        "MatMul");
  CHECK(merged("x f32[N,6]",
               fmt::format(
                   "Gemm(x, {}, transB=1) + Gemm(Gemm(x, {}, transB=1), {}, transB=1) * 0.5",
                   someWeights({5, 6}), someWeights({2, 6}), someWeights({5, 2}, 1))) == "Gemm");
}

TEST_CASE("new weights are folded although a step on the way is larger than what it reads") {
  repr::NNModule module;
  repr::Builder b(module);
  const auto constant = [&](const Shape& shape) {
    return b.constant(randomTensor(DType::Float32, shape, 1));
  };
  b.output(b.input("x", type("f32[1100,1000]")) +
               (constant({1100, 1000}) +
                repr::make("Pad", constant({1100, 1}), {b.ints({0, 0, 0, 999})})),
           "y");
  transforms::optimize(module);
  CHECK(sequenceOf(module) == "Add");
}

TEST_CASE("Min and Max become a Clip unless their bounds cross") {
  CHECK(show(verifiedRewrite(moduleOf("x f32[4]", "Max(Min(x, [6]), 0), Max(Min(x, -1), 1)"))) ==
        "Clip(x, 0, 6), Max(Min(x, -1), 1)");
}

}  // namespace
}  // namespace nom::test
