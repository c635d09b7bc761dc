// What a rewrite must not take for granted about sizes and numbers.
#include <cmath>

#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

NNModule fromFile(std::string_view inputs, std::string_view outputs, int opset = 20) {
  return converters::parseOnnx(converters::serializeOnnx(moduleOf(inputs, outputs, opset)));
}

NNModule optimized(NNModule module, const transforms::OptimizeOptions& options = {}) {
  transforms::optimize(module, options);
  return module;
}

void checkGives(const NNModule& module, const Feeds& feeds, const TensorData& want) {
  CHECK(difference(evaluate(optimized(module.copy()), feeds)[0], want, 1e-6) == "");
  CHECK(difference(compile(module).run(feeds)[0], want, 1e-6) == "");
}

TEST_CASE("two axes of a file that share a name may differ") {
  const Feeds feeds{{"a", tensor("f32[1]", {5})}, {"b", tensor("f32[3]", {1, 2, 3})}};
  const char* inputs = "a f32[N]; b f32[N]";
  checkGives(fromFile(inputs, "Concat(Shape(a), Shape(b), axis=0)"), feeds,
             tensor("i64[2]", {1, 3}));
  checkGives(fromFile(inputs, "Relu(a * 2) + b"), feeds, tensor("f32[3]", {11, 12, 13}));
  NNModule expands = fromFile("a f32[N]; b f32[N]", "Expand(a, Shape(b))");
  checkGives(expands, feeds, tensor("f32[3]", {5, 5, 5}));
  CHECK(toString(nn::getType(expands.outputs()[0])) == "f32[N]");

  Feeds withCotangent = feeds;
  withCotangent["y0_grad"] = tensor("f32[3]", {1, 1, 1});
  const NNModule gradient =
      converters::parseOnnx(converters::serializeOnnx(withGradients(fromFile(inputs, "a * b"))));
  CHECK(evaluate(gradient, withCotangent)[1] == tensor("f32[1]", {6}));
}

TEST_CASE("a user's guard and --shape still take a name at its word") {
  const auto rules = rules::parseRules("rule r: a + b => Max(a, b) if dim(a, 0) == dim(b, 0)");
  NNModule module = fromFile("a f32[N]; b f32[N]", "a + b");
  CHECK(show(optimized(module.copy(), {.rules = rules})) == "Max(a, b)");
  module.fixInputShape("a", {4});
  CHECK(toString(nn::getType(module.inputs()[1])) == "f32[4]");
}

TEST_CASE("a computed size of a Reshape that is 0 copies the data's") {
  const NNModule module =
      moduleOf("x f32[1,N,4]", "Shape(Reshape(x, Concat(Shape(x, start=1, end=2), [-1], axis=0)))");
  checkGives(module, {{"x", tensor("f32[1,0,4]", {})}}, tensor("i64[2]", {1, 0}));
  // Here a 0 makes it fail, or changes nothing.
  const NNModule kept = moduleOf("x f32[B,S,4]", "Reshape(Flatten(x, axis=2), Shape(x))");
  CHECK(toString(nn::getType(kept.outputs()[0])) == "f32[B,S,4]");
}

TEST_CASE("arithmetic on sizes wraps in 32 bits") {
  const NNModule module =
      moduleOf("x f32[N]", "Cast(Cast(Shape(x) * 1073741824, to=int32), to=int64)");
  checkGives(module, {{"x", tensor("f32[2]", {0, 0})}}, tensor("i64[1]", {-2147483648.0}));
  CHECK(operatorNames(optimized(moduleOf(
                          "x f32[N]", "Cast(Cast(Shape(x), to=int32), to=int64) + 0 * Shape(x)")))
            .size() <= 2);
}

TEST_CASE("extreme scales stay where they are") {
  checkGives(moduleOf("q f32[1,1]; k f32[1,1]", "MatMul(q * 1e-25, k * 1e-25)"),
             {{"q", tensor("f32[1,1]", {2e25})}, {"k", tensor("f32[1,1]", {3e25})}},
             tensor("f32[1,1]", {6}));
  checkGives(
      moduleOf("x f32[1,1,2]", "(MatMul(x, Reshape(CastLike([2, -1], x), [2, 1])) + [1]) * inf"),
      {{"x", tensor("f32[1,1,2]", {1, 1})}}, tensor("f32[1,1,1]", {HUGE_VAL}));
  checkGives(
      moduleOf("x f32[1,1,2]", "Conv(x, Reshape(CastLike([1e30, -1e30], x), [1, 1, 2])) * 1e20"),
      {{"x", tensor("f32[1,1,2]", {2e-30, 1e-30})}}, tensor("f32[1,1,1]", {1e20}));
}

TEST_CASE("the Attention that is formed never gets a mask at the lowest float") {
  const char* spelled = "MatMul(Softmax(MatMul(q, k) * 0.5 + m), v)";
  const NNModule module = optimized(
      moduleOf("q f32[1,1,S,2]; k f32[1,1,2,S]; v f32[1,1,S,2]; m f32[1,1,S,S]", spelled, 23));
  CHECK_HAS(show(module),
            "Attention(q, Transpose(k, perm=[0, 1, 3, 2]), v, Where(Equal(m, -3.4028235e+38), "
            "-3.4028233e+38, m)");
  // Nor a size that comes from data, which may be 0.
  const NNModule picked = moduleOf(
      "x f32[1,1,4,2]; keep f32[4]; k f32[1,1,2,3]; v f32[1,1,3,2]",
      "MatMul(Softmax(MatMul(Gather(x, Squeeze(NonZero(keep), [0]), axis=2), k) * 0.5), v)", 23);
  CHECK(std::ranges::count(operatorNames(optimized(picked.copy())), "Attention") == 0);
}

TEST_CASE("a Swish is left only at the opset for which ONNX Runtime has one") {
  NNModule module = optimized(moduleOf("x f32[2]", "x * Sigmoid(x)", 24));
  CHECK(show(module) == "Swish(x)");
  transforms::raiseOpset(module, 25);
  CHECK(show(optimized(std::move(module))) == "Mul(x, Sigmoid(x))");
}

TEST_CASE("a BatchNormalization that trains says so when it is raised to opset 14") {
  NNModule module(9);
  Builder b(module);
  const NodeRef x = b.input("x", type("f32[2,1]")), one = b.constant(tensor("f32[1]", {1}));
  b.output(b.ops(5, operatorNamed("BatchNormalization"), std::vector{x, one, one, one, one})[0],
           "y");
  transforms::raiseOpset(module, 14);
  CHECK(module.opsInOrder().front()->getOutDegree() == 3);
  CHECK_HAS(show(module), "training_mode=1");
  CHECK(difference(evaluate(module, {{"x", tensor("f32[2,1]", {1, 3})}})[0],
                   tensor("f32[2,1]", {0, 2}), 1e-4) == "");
}

}  // namespace
}  // namespace nom::test
