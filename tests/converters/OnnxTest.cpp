#include <cmath>

#include "Models.h"
#include "Protobuf.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Rules.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using namespace converters;

TEST_CASE("a saved model reads back the same, and saves to the same bytes") {
  const NNModule original = demo::transformerBlock(Dim::named("tokens"), 8, 2);
  const std::string bytes = serializeOnnx(original);
  const NNModule read = parseOnnx(bytes);
  const Feeds feeds = transforms::sampleInputs(original);
  CHECK(operatorNames(read) == operatorNames(original));
  CHECK(toString(nn::getType(read.outputs()[0])) == "f32[tokens,8]");
  CHECK(difference(evaluate(read, feeds), evaluate(original, feeds)) == "");
  CHECK(serializeOnnx(parseOnnx(serializeOnnx(read))) == serializeOnnx(read));
}

TEST_CASE("what is not understood is written back as it came") {
  const std::string attribute = field(5, field(1, "odd") + field(14, "a type") + number(20, 13));
  const std::string future = field(99, "a field of the future");
  const NNModule module =
      parseOnnx(model(node("Square", {"x"}, "y", attribute + field(7, "acme") + future)) +
                field(98, "a note"));
  CHECK(operatorNames(module) == Names{"acme::Square"});
  CHECK(nn::hasTrait(module.opsInOrder()[0], Trait::Unknown));
  for (const std::string& part : {attribute, future, field(98, "a note")})
    CHECK(serializeOnnx(module).find(part) != std::string::npos);
}

TEST_CASE("an old opset's attribute is an operand inside, and an attribute again on disk") {
  const std::string axes = field(5, field(1, "axes") + number(8, 0) + number(20, 7));
  const NNModule module =
      parseOnnx(model(node("Unsqueeze", {"x"}, "u", axes) + node("Squeeze", {"u"}, "y", axes), 11));
  CHECK(show(module) == "Squeeze(Unsqueeze(x, [0]), [0])");
  CHECK(serializeOnnx(module).find(node("Squeeze", {"u"}, "y", axes)) != std::string::npos);
}

TEST_CASE("nodes out of order are sorted, and typed fields decode like raw data") {
  const std::string floats = field(4, bytesOf(tensor("f32[2]", {1, 2})));
  CHECK(show(parseOnnx(model(node("Add", {"n", "w"}, "y") + node("Neg", {"x"}, "n") +
                             weight(floats)))) == "Add(Neg(x), [1, 2])");
}

TEST_CASE("a broken model is refused with its cause") {
  CHECK_FAILS(parseOnnx(model(node("Add", {"x", "ghost"}, "y"))),
              "Add (result 'y') reads 'ghost', which nothing produces");
  CHECK_FAILS(
      parseOnnx(model(node("Neg", {"b"}, "a") + node("Neg", {"a"}, "b") + node("Neg", {"b"}, "y"))),
      "a cycle of 2 nodes");
  CHECK_FAILS(parseOnnx(model(node("Neg", {"x"}, "y") + node("Abs", {"x"}, "y"))),
              "'y' is assigned more than once");
  CHECK_FAILS(parseOnnx(model(node("MatMul", {"x"}, "y"))), "MatMul lacks its operand 'B'");
  CHECK_FAILS(parseOnnx(model(node("Add", {"x", "w"}, "y") + weight(field(9, "abc")))),
              "'w': f32[2] takes 8 bytes, but there are 3");
  CHECK_FAILS(parseOnnx(model(node("Neg", {"x"}, "y")) + number(7, 1)), "wrong encoding");
}

TEST_CASE("no part of a saved model passes for a whole one") {
  const std::string bytes = serializeOnnx(moduleOf("x f32[2]", "Tanh(x + 1)"));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(parseOnnx(bytes.substr(0, size)), Error);
}

TEST_CASE("a user's operator is saved as a function, and runs when read back") {
  for (const int opset : {13, 20}) {
    NNModule module = moduleOf("x f32[3]", "x * Sigmoid(2 * x)", opset);
    const Feeds feeds{{"x", tensor("f32[3]", {-1, 0, 2})}};
    const std::vector<TensorData> want = evaluate(module, feeds);
    const auto rules = rules::parseRules(
        "op acme::Swish(x, beta=1.0) = x * Sigmoid(beta * x * 1)\n"
        "rule swish: x * Sigmoid(b * x) => acme::Swish(x, beta=b)");
    rules::rewrite(module, rules);
    const NNModule read = parseOnnx(serializeOnnx(module));
    CHECK(show(read) == "acme::Swish(x, beta=2)");
    CHECK(read.info.functions.size() == 1);
    CHECK(difference(evaluate(read, feeds), want) == "");
  }
}

TEST_CASE("of a domain that is imported twice, the higher version counts") {
  CHECK(parseOnnx(model(node("Neg", {"x"}, "y"), 11) + field(8, number(2, 13))).opset == 13);
  CHECK(
      parseOnnx(model(node("Neg", {"x"}, "y"), 13) + field(8, field(1, "ai.onnx") + number(2, 11)))
          .opset == 13);
}

TEST_CASE("a function that is called with an operand too many is refused") {
  const std::string function =
      field(25, field(1, "Bias") + field(10, "acme") + field(4, "a") + field(5, "b") +
                    field(7, field(1, "a") + field(2, "b") + field(4, "Neg")));
  CHECK(show(parseOnnx(model(node("Bias", {"x"}, "y", field(7, "acme"))) + function)) ==
        "acme::Bias(x)");
  CHECK_FAILS(parseOnnx(model(node("Bias", {"x", "x"}, "y", field(7, "acme"))) + function),
              "acme::Bias takes at most 1 operand, but got 2");
}

TEST_CASE("six-bit floats in int32_data are written back packed") {
  std::string elements;
  for (const int each : {0x3f, 0x01, 0x02, 0x03, 0x15}) elements += number(5, each);
  const std::string six = field(5, number(1, 5) + number(2, 27) + field(8, "w") + elements);
  CHECK(serializeOnnx(parseOnnx(model(node("Neg", {"x"}, "y") + six)))
            .find(field(9, "\x7f\x20\x0c\x15")) != std::string::npos);
}

TEST_CASE("before opset 11, a bound that Clip lacks is the largest float") {
  const Feeds feeds{{"x", tensor("f32[2]", {HUGE_VAL, -HUGE_VAL})}};
  const double largest = std::numeric_limits<float>::max();
  CHECK(evaluate(parseOnnx(model(node("Clip", {"x"}, "y"), 9)), feeds)[0] ==
        tensor("f32[2]", {largest, -largest}));
  const NNModule open = parseOnnx(serializeOnnx(moduleOf("x f32[2]", "Clip(x, 0)", 9)));
  CHECK(evaluate(open, feeds)[0] == tensor("f32[2]", {HUGE_VAL, 0}));
}

TEST_CASE("a Loop without trips stacks to the shape that its body declares") {
  const auto info = [](const char* name, int dtype, const std::string& dims) {
    return field(1, name) + field(2, field(1, number(1, dtype) + field(2, dims)));
  };
  const std::string two = field(1, number(1, 2));
  const std::string body = node("Neg", {"a"}, "e") + field(11, info("i", 7, "")) +
                           field(11, info("c", 9, "")) + field(11, info("a", 1, two)) +
                           field(12, info("c", 9, "")) + field(12, info("a", 1, two)) +
                           field(12, info("e", 1, two));
  const std::string none = field(5, number(2, 7) + field(8, "n") + number(7, 0));
  const std::string loop = node("Loop", {"n", "", "x"}, "f",
                                field(2, "y") + field(5, field(1, "body") + field(6, body)));
  CHECK(evaluate(parseOnnx(model(loop + none)), {{"x", tensor("f32[2]", {1, 2})}})[0].shape() ==
        Shape{0, 2});
}

TEST_CASE("values that training info or an annotation names outlast the passes") {
  const auto pair = [](const char* key, const char* value) {
    return field(1, key) + field(2, value);
  };
  const auto ones = [](const char* name) {
    return field(5, number(1, 2) + number(2, 1) + field(8, name) +
                        field(9, bytesOf(tensor("f32[2]", {1, 1}))));
  };
  const std::string graph = node("Mul", {"x", "w"}, "m") + node("Identity", {"m"}, "t") +
                            node("Neg", {"t"}, "n") + node("Neg", {"n"}, "y") + ones("w") +
                            ones("scale") + ones("twin") +
                            field(14, field(1, "m") + field(2, pair("SCALE_TENSOR", "scale")) +
                                          field(2, pair("ZERO_POINT_TENSOR", "twin")));
  const std::string training =
      field(20, field(2, node("Add", {"t", "n"}, "next")) + field(4, pair("w", "next")));
  NNModule module = parseOnnx(model(graph) + training);
  transforms::optimize(module);
  const std::string bytes = serializeOnnx(parseIrText(printIrText(module)));
  const NNModule read = parseOnnx(bytes);
  CHECK(bytes.find("prim") == std::string::npos);
  CHECK(show(read) == "Mul(x, w)");
  const auto& named = *nn::get<NeuralNetOperator>(read.opsInOrder().back());
  CHECK(named.getAttribute("names") ==
        AttributeValue(Strings{"m", "n", "scale", "t", "twin", "w"}));
  CHECK(named.getAttribute("unlisted") == AttributeValue(Strings{"w"}));
}

TEST_CASE("an operator whose body looks at attributes or shapes is saved with its meaning") {
  const auto rectify = defineOperator(
      {.name = "acme::Rectify",
       .operands = {"x"},
       .attributes = {{"mode", AttributeKind::String, "relu"}},
       .body = [](const BodyCall& call) {
         const bool isAbs = call.op.getAttribute("mode") == AttributeValue("abs");
         return std::vector<NodeRef>{call.builder.op(isAbs ? "Abs" : "Relu", {call.operands[0]})};
       }});
  const auto byRank =
      defineOperator({.name = "acme::ByRank", .operands = {"x"}, .body = [](const BodyCall& call) {
                        const Val x(call.builder, call.operands[0]);
                        return std::vector<NodeRef>{x * (x.type().hasRank() ? 3.0 : 2.0)};
                      }});
  const auto permute = defineOperator(
      {.name = "acme::Permute",
       .operands = {"x"},
       .attributes = {{.name = "order", .kind = AttributeKind::IntList, .required = true}},
       .body = [](const BodyCall& call) {
         return std::vector<NodeRef>{call.builder.op("Transpose", {call.operands[0]},
                                                     {{"perm", call.op.getAttribute("order")}}) *
                                     0.5};
       }});
  NNModule module;
  Builder b(module);
  const std::vector<NodeRef> x{b.input("x", type("f32[2,2]"))};
  for (const char* mode : {"relu", "abs"}) b.output(b.op(*rectify, x, {{"mode", mode}}), mode);
  b.output(b.op(*byRank, x), "scaled");
  b.output(b.op(*permute, x, {{"order", Ints{1, 0}}}), "permuted");
  const char* want =
      "acme::Rectify(x, mode=\"relu\"), Abs(x), Mul(x, 3), acme::Permute(x, order=[1, 0])";
  CHECK(show(parseOnnx(serializeOnnx(module))) == want);
  CHECK(show(parseIrText(printIrText(module))) == want);
  CHECK(serializeOnnx(module).find(field(21, "order") + number(20, 7)) != std::string::npos);
}

TEST_CASE("an ONNX file beyond a limit is refused") {
  const auto withSizes = [](const Shape& shape) {
    std::string sizes;
    for (const std::int64_t size : shape) sizes += number(1, size);
    return parseOnnx(model(node("Neg", {"x"}, "y") + weight(sizes + field(9, "1234"), 1)));
  };
  CHECK_NOTHROW(withSizes(Shape(31, 1)));
  CHECK_FAILS(withSizes(Shape(32, 1)), "a rank of 33 is beyond the limit of 32");
  CHECK_FAILS(withSizes({1 << 28, 1 << 28}), "but there are 4");
  CHECK_FAILS(withSizes({1 << 28, 1 << 28, 2}), "too many elements");

  const auto nested = [](int depth) {
    std::string inner;
    for (int level = 0; level < depth; ++level)
      inner = node("Block", {}, "b", field(5, field(1, "body") + field(6, inner)));
    return parseOnnx(model(inner + node("Neg", {"x"}, "y")));
  };
  CHECK_NOTHROW(nested(256));
  CHECK_FAILS(nested(257), "blocks nest more than 256 deep");
}

TEST_CASE("tensors survive .npy and .pb, and NumPy's other layouts are read") {
  const Scratch scratch;
  for (const DType dtype : {DType::Float16, DType::Float64, DType::Bool, DType::UInt32}) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3}}) {
      for (const char* name : {"t.npy", "t.pb"}) {
        saveTensor({"t", randomTensor(dtype, shape, 1)}, scratch / name);
        CHECK(loadTensor(scratch / name).data == randomTensor(dtype, shape, 1));
      }
    }
  }
  const auto npy = [&](const std::string& header, const std::string& data) {
    return loadTensor(scratch.write("a.npy", std::string("\x93NUMPY\1\0", 8) +
                                                 static_cast<char>(header.size()) + '\0' + header +
                                                 data))
        .data;
  };
  const std::string columns("\0\1\0\4\0\2\0\5\0\3\0\6", 12);
  CHECK(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", columns) ==
        tensor("i16[2,3]", {1, 2, 3, 4, 5, 6}));
  CHECK_FAILS(npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", ""),
              "not plain numbers");
  CHECK_FAILS(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (9,), }", "abcd"),
              "takes 36 bytes");
}

}  // namespace
}  // namespace nom::test
