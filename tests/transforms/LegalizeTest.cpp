// Targets, and the opsets as one kind of them.
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Opset.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

transforms::Target accepting(const Names& names) {
  return {.name = "the chip", .objection = [=](NodeRef op) {
            return std::ranges::count(names, nn::getName(op)) > 0 ? "" : "it is not listed";
          }};
}

TEST_CASE("legalize expands only what the target does not accept") {
  NNModule module = moduleOf("x f32[2]", "Mish(Softsign(x))");
  transforms::legalize(module, accepting({"Softsign", "Softplus", "Tanh", "Mul"}));
  CHECK(show(module) == "Mul(Softsign(x), Tanh(Softplus(Softsign(x))))");
}

TEST_CASE("a lowering comes before a body, and what it makes is legalized in turn") {
  transforms::Target target = accepting({"Div", "Pow"});
  target.lowerings = {{"by_power", [](Edit& edit, NodeRef op) {
                         if (!nn::isOperator(op, "Reciprocal")) return;
                         const Val x(edit, nn::getInput(op, 0));
                         edit.replace(nn::getOutput(op), edit.op("Pow", {x, x.number(-1)}));
                       }}};
  NNModule module = moduleOf("x f32[2]", "Reciprocal(x)");
  transforms::legalize(module, target);
  CHECK(show(module) == "Pow(x, -1)");
}

TEST_CASE(
    "legalize names what is left, ends on a lowering that does not, and changes nothing then") {
  NNModule module = moduleOf("x f32[2]", "Mish(Sin(Sin(x)))");
  transforms::Target target = accepting({"Tanh", "Mul"});
  const std::string message = errorOf([&] { transforms::legalize(module, target); });
  CHECK_HAS(message, "the model does not fit the chip");
  CHECK_HAS(message, " and 1 more: it is not listed");
  CHECK_HAS(message, "Softplus");
  CHECK(show(module) == "Mish(Sin(Sin(x)))");

  target.lowerings = {{"again", [](Edit& edit, NodeRef op) {
                         edit.replace(nn::getOutput(op),
                                      edit.op(nn::getDef(op), nn::getInputs(op)));
                       }}};
  CHECK_FAILS(transforms::legalize(module, target), "its lowering does not end");
}

TEST_CASE("an opset that lacks a type computes in a wider one, with the same results") {
  for (const auto& [inputs, outputs, wider] :
       {std::array{"u8[3]", "-x", "i32"}, std::array{"bf16[3]", "Sin(x)", "f32"},
        std::array{"i8[3]", "ReduceSum(x * 13)", "i32"}}) {
    NNModule module = moduleOf(std::string("x ") + inputs, outputs, 21);
    const Feeds feeds{{"x", tensor(inputs, {0, 5, 9})}};
    const std::vector<TensorData> before = evaluate(module, feeds);
    transforms::legalize(module, transforms::opsetTarget(21));
    const NodeRef computed = nn::getInput(nn::getProducer(module.outputs()[0]), 0);
    CHECK(toString(nn::getType(computed).dtype()) == wider);
    CHECK(difference(evaluate(converters::parseOnnx(converters::serializeOnnx(module)), feeds),
                     before) == "");
  }
  NNModule hopeless = moduleOf("x u64[3]", "-x");
  CHECK_FAILS(transforms::legalize(hopeless, transforms::opsetTarget(20)),
              "opset 20 has no Neg with u64");
}

TEST_CASE("a gradient has only the types of its opset") {
  // Opset 13 has a Relu for bfloat16, but no Where.
  const NNModule joint = withGradients(moduleOf("x bf16[2]", "Relu(x)", 13));
  const NNModule read = converters::parseOnnx(converters::serializeOnnx(joint));
  CHECK(read.opset == 13);
  const Feeds feeds{{"x", tensor("bf16[2]", {-1, 2})}, {"y0_grad", tensor("bf16[2]", {3, 4})}};
  CHECK(elementsToString(evaluate(read, feeds).back()) == "[0, 4]");
}

TEST_CASE("raising keeps an unknown operator whose version stays, and refuses another") {
  NNModule module = moduleOf("x f32[2,2]", "onnx::OptionalGetElement(x)", 18);
  transforms::raiseOpset(module, 27);
  CHECK(module.opset == 27);
  CHECK_FAILS(transforms::raiseOpset(module, 28), "has another version in opset 28");
  CHECK(module.opset == 27);
}

}  // namespace
}  // namespace nom::test
