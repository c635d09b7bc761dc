// What models hold beyond the standard's current operators on dense numbers.
#include "Protobuf.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::test {
namespace {

using namespace repr;
using namespace converters;

std::vector<double> onOneAndTwo(const NNModule& module) {
  return evaluate(module, {{"x", tensor("f32[2]", {1, 2})}}).front().toDoubles();
}

std::string integerAttribute(const std::string& name, std::int64_t value) {
  return field(5, field(1, name) + number(3, value) + number(20, 2));
}

std::string sparseWeight(double index) {
  const std::string values =
      number(1, 1) + number(2, 1) + field(8, "w") + field(9, bytesOf(tensor("f32[1]", {5})));
  const std::string indices =
      number(1, 1) + number(2, 7) + field(9, bytesOf(tensor("i64[1]", {index})));
  return field(15, field(1, values) + field(2, indices) + number(3, 2));
}

TEST_CASE("a sparse initializer runs as its dense tensor, and stays sparse in the file") {
  NNModule module = parseOnnx(model(sparseWeight(1) + node("Add", {"x", "w"}, "y")));
  CHECK(onOneAndTwo(module) == std::vector<double>{1, 7});
  transforms::optimize(module);
  CHECK(serializeOnnx(module).find(sparseWeight(1)) != std::string::npos);
  CHECK_FAILS(onOneAndTwo(parseOnnx(model(sparseWeight(2) + node("Add", {"x", "w"}, "y")))), "'w'");
}

TEST_CASE("shapes pass through strings and the operators of ai.onnx.ml") {
  const NNModule module = parseOnnx(model(node("Binarizer", {"x"}, "b", field(7, "ai.onnx.ml")) +
                                          node("Cast", {"b"}, "s", integerAttribute("to", 8)) +
                                          node("StringConcat", {"s", "s"}, "t") +
                                          node("Cast", {"t"}, "y", integerAttribute("to", 1))) +
                                    field(8, field(1, "ai.onnx.ml") + number(2, 3)));
  for (const NodeRef op : module.opsInOrder())
    CHECK(nn::getType(nn::getOutput(op)).staticShape() == Shape{2});
}

TEST_CASE("the operators that later opsets dropped keep their meaning") {
  const auto indices = field(
      5, number(1, 2) + number(2, 7) + field(8, "i") + field(9, bytesOf(tensor("i64[2]", {1, 0}))));
  CHECK(onOneAndTwo(parseOnnx(model(indices + node("Scatter", {"x", "i", "x"}, "y"), 9))) ==
        std::vector<double>{2, 1});
  const std::string scales = weight(field(9, bytesOf(tensor("f32[1]", {2}))), 1);
  CHECK(onOneAndTwo(parseOnnx(model(
            scales + indices + node("Upsample", {"x", "w"}, "u") + node("Gather", {"u", "i"}, "y"),
            9))) == std::vector<double>{1, 1});
}

TEST_CASE(
    "one of ONNX Runtime's operators is unknown if it has an attribute that is not understood") {
  const auto quickGelu = [](const std::string& more) {
    return parseOnnx(model(node("QuickGelu", {"x"}, "y", field(7, "com.microsoft") + more)) +
                     field(8, field(1, "com.microsoft") + number(2, 1)));
  };
  CHECK(onOneAndTwo(quickGelu(""))[0] == doctest::Approx(0.845796));
  const NNModule odd = quickGelu(integerAttribute("future", 1));
  CHECK_HAS(nn::whyUnknown(odd.opsInOrder()[0], odd.opset), "future");

  // Rules that were written while the operator was unknown may give it a meaning.
  NNModule module = quickGelu("");
  transforms::optimize(module, {.rules = rules::parseRules("op com.microsoft::QuickGelu(x) = -x")});
  CHECK(onOneAndTwo(module) == std::vector<double>{-1, -2});
}

TEST_CASE("rules and IR text that name an operator as an unknown one still open") {
  CHECK(rules::parseRules("rule b: onnx::GRU(Identity(x), w, r, hidden_size=h) => onnx::GRU(x, w, "
                          "r, hidden_size=h)\n"
                          "rule c: com.microsoft::BiasGelu(x, b) => com.microsoft::Gelu(x + b)")
            .rules()
            .size() == 2);
  const NNModule module =
      parseIrText("graph(%x : Float(2)):\n  %y : Float(2) = onnx::Hardmax(%x)\n  return (%y)\n");
  CHECK(onOneAndTwo(module) == std::vector<double>{0, 1});
}

}  // namespace
}  // namespace nom::test
