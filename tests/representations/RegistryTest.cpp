// The schemas, the registry, and what an opset allows.
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Schemas.h"
#include "nomnigraph/Kernels/KernelCall.h"
#include "nomnigraph/Runtime/Executable.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

void doubleOnCpu(KernelCall& call) {
  const std::span<float> result = call.allocateResult().mutableValues<float>();
  std::ranges::transform(call.input(0).values<float>(), result.begin(),
                         [](float x) { return 2 * x; });
}

OpDef doubling() {
  return {.name = "acme::Double", .operands = {"x"}, .meta = likeFirst, .cpu = doubleOnCpu};
}

NNModule readWith(const Registry& registry, std::string_view outputs, int opset = 20) {
  return converters::parseOnnx(converters::serializeOnnx(moduleOf("x f32[2]", outputs, opset)),
                               registry);
}

std::string valuesOf(const Executable& executable) {
  return elementsToString(executable.run({{"x", tensor("f32[2]", {1, 3})}}).front());
}

TEST_CASE("an operator's signature comes from its schemas") {
  const OpDef& pad = operatorNamed("Pad");
  CHECK(pad.operands[1].attributeBefore == 11);
  CHECK(pad.operands[2].name == "value");
  CHECK(pad.operands[3].since == 18);
  CHECK(pad.operands[3].role == OperandDef::Role::Index);
  CHECK(operatorNamed("Gemm").operands[2].requiredBefore == 11);
  CHECK(operatorNamed("AveragePool").findAttribute("dilations")->since == 19);
  CHECK(operatorNamed("LeakyRelu").findAttribute("alpha")->defaultValue ==
        AttributeValue(double{0.01F}));
  CHECK(operatorNamed("Gelu").since == 20);
  CHECK(toString(findOperator("Softmax", 12)->findAttribute("axis")->defaultValue) == "1");
  CHECK(schemasOf("ai.onnx.ml::Scaler").size() == 1);
  CHECK(newestOpsetOfSchemas() >= kNewestOpset);
}

TEST_CASE("when the table is ahead, an operator lasts until a version that nobody has read") {
  std::vector<Schema> versions(schemasOf("Relu").begin(), schemasOf("Relu").end());
  CHECK(withSchemas({.name = "Relu"}, versions, kNewestOpset + 3).until == kNewestOpset + 3);
  versions.push_back(Schema(versions.back()));
  versions.back().since = kNewestOpset + 2;
  versions.back().attributes.push_back({"slope", "float", "0"});
  const OpDef relu = withSchemas({.name = "Relu"}, versions, kNewestOpset + 3);
  CHECK(relu.until == kNewestOpset + 1);
  CHECK(relu.attributes.empty());
}

TEST_CASE("an unknown operator has a reason") {
  const auto why = [](const std::string& node, int opset) {
    const NNModule module = converters::parseIrText(
        "graph(%x : Float(2)):\n  %y : Float(2) = " + node + "(%x)\n  return (%y)\n");
    return nn::whyUnknown(module.opsInOrder().front(), opset);
  };
  CHECK(why("onnx::Relu", 20) == "");
  CHECK(why("acme::Thing", 20) == "nothing defines it");
  CHECK(why("onnx::OptionalGetElement", 20) == "nomnigraph lacks the meaning of its version 18");
  CHECK(why("onnx::OptionalGetElement", 10) == "opset 10 has no such operator");
  CHECK(why("com.microsoft::QuickGelu[beta=2]", 20) ==
        "nomnigraph lacks the meaning of its beta=2");
  CHECK_HAS(why("\"Relu\"", kNewestOpset + 1), "nomnigraph knows opsets 7 to 29");
  CHECK(why("\"Relu\"[slope=2]", 20) == "at opset 20 it has no attribute 'slope'");
}

TEST_CASE("no rule, and no writer, makes what the opset lacks") {
  const auto fired = [](const char* inputs, const char* rule, int opset) {
    NNModule module = moduleOf(inputs, "Max(x, 0)", opset);
    return rules::rewrite(module, rules::parseRules(std::string("rule r: Max(x, 0) => ") + rule))
        .fired("r");
  };
  CHECK(fired("x i32[2]", "Relu(x)", 13) == 0);
  CHECK(fired("x i32[2]", "Relu(x)", 14) == 1);
  CHECK(fired("x u8[2]", "Relu(x)", kNewestOpset) == 0);
  CHECK(fired("x f32[2]", "Mod(x, 2)", 27) == 0);
  CHECK(fired("x f32[2]", "Mod(x, 2)", 28) == 1);
  CHECK(fired("x f32[2]", R"(Pad(x, [1, -1], mode="wrap"))", 18) == 0);
  CHECK(fired("x f32[2]", R"(Pad(x, [1, -1], mode="wrap"))", 19) == 1);
  CHECK(fired("x f32[2]", "onnx::Log1p(x)", 28) == 0);
  CHECK(fired("x f32[2]", "onnx::Log1p(x)", 29) == 1);
  CHECK(fired("x i32[2]", "acme::Ramp(x)\nop acme::Ramp(x) = Relu(x)", 13) == 0);

  CHECK_FAILS(converters::serializeOnnx(moduleOf("x bf16[2]", "Sin(x)", 21)),
              "Sin with bf16 needs opset 22, and the model has opset 21");
  CHECK_FAILS(converters::serializeOnnx(moduleOf("x f32[2]; n i64[]", "Pow(x, n)", 11)),
              "needs opset 12");
  CHECK_FAILS(converters::serializeOnnx(moduleOf("x u8[2]", "-x")), "opset 20 has no Neg with u8");
  CHECK(readWith({}, "TopK(x, [1])").opsInOrder().front()->getOutDegree() == 2);
}

TEST_CASE("a Gemm takes any rank from opset 29 on") {
  CHECK_FAILS(moduleOf("a f32[2,3,4]; b f32[4,5]", "Gemm(a, b)", 28), "it multiplies matrices");
  const auto typeAt = [](const char* inputs, int opset) {
    return toString(nn::getType(moduleOf(inputs, "Gemm(a, b)", opset).outputs()[0]));
  };
  CHECK(typeAt("a f32[2,3,4]; b f32[4,5]", 29) == "f32[2,3,5]");
  CHECK(typeAt("a f32[...]; b f32[4,5]", 28) == "f32[?,5]");
  CHECK(typeAt("a f32[...]; b f32[4,5]", 29) == "f32[...]");
}

TEST_CASE("a registry is a value, and refuses what could not work") {
  Registry first;
  first.add(doubling());
  Registry second = first;
  second.add({.name = "acme::Other", .operands = {"x"}, .meta = likeFirst});
  CHECK(second.find("acme::Double") == first.find("acme::Double"));
  CHECK(!first.find("acme::Other"));
  CHECK(!findOperator("acme::Double"));
  CHECK(first.find("Relu") == &operatorNamed("Relu"));
  CHECK_FAILS(first.add(doubling()), "acme::Double is registered already");
  CHECK_FAILS(first.add({.name = "Relu", .meta = likeFirst}), "Relu is registered already");
  CHECK_FAILS(first.add({.name = "Double", .meta = likeFirst}), "give yours a domain");
  CHECK_FAILS(first.add({.name = "acme::Blind", .cpu = doubleOnCpu}), "needs a meta function");

  rules::RuleSet rules;
  OpDef wrong = doubling();
  wrong.gradient = "grad d: y = acme::Double(x) given dy => z: dy";
  CHECK_FAILS(rules.add(wrong), "acme::Double:1:");
  CHECK(rules.registry().operators().empty());
}

TEST_CASE("a registered operator is read with its types, and outlives its registry") {
  const NNModule module = [] {
    Registry registry;
    registry.add(doubling());
    return readWith(registry, "acme::Double(x) + 1");
  }();
  CHECK(toString(nn::getType(module.outputs()[0])) == "f32[2]");
  CHECK(valuesOf(compile(module)) == "[3, 7]");

  rules::RuleSet rules;
  rules.add(doubling());
  const NNModule unknown = readWith({}, "acme::Double(x)");
  CHECK_FAILS(compile(unknown), "cannot run the operator acme::Double");
  CHECK(valuesOf(compile(unknown, {.rules = rules})) == "[2, 6]");
  CHECK(valuesOf(compile(converters::parseIrText(converters::printIrText(module), "",
                                                 rules.registry()))) == "[3, 7]");
}

TEST_CASE("one of ONNX's operators that is not built in can be registered") {
  Registry registry;
  const OpDef& decoder = registry.add({.name = "ImageDecoder",
                                       .types = OpDef::Types::Floating,
                                       .meta = likeFirst,
                                       .cpu = doubling().cpu});
  CHECK(toString(decoder.findAttribute("pixel_format")->defaultValue) == "\"RGB\"");
  CHECK(decoder.since == 20);
  const NNModule module = converters::parseIrText(
      "graph(%x : Float(2)):\n  %y = onnx::ImageDecoder(%x)\n  return (%y)\n", "<text>", registry);
  CHECK(&nn::getDef(module.opsInOrder().front()) == &decoder);
  CHECK(valuesOf(compile(module)) == valuesOf(compile(moduleOf("x f32[2]", "x * 2"))));
}

TEST_CASE("a kernel comes before a body, and a missing or faulty one is named") {
  const auto compiled = [](OpDef def) {
    Registry registry;
    registry.add(std::move(def));
    return compile(readWith(registry, "acme::Double(x)"));
  };
  OpDef def = doubling();
  def.body = [](const BodyCall& call) {
    return std::vector<NodeRef>{Val(call.builder, call.operands[0]) * 2};
  };
  CHECK(operatorNames(compiled(def).module()) == Names{"acme::Double"});
  def.cpu = nullptr;
  def.cuda = [](CudaCall& /*call*/) {};
  CHECK(operatorNames(compiled(def).module()) == Names{"prim::FusionGroup", "Mul"});
  def.body = nullptr;
  CHECK_FAILS(compiled(def), "acme::Double (it has no kernel for the CPU)");
  def.cpu = [](KernelCall& /*call*/) {};
  CHECK_FAILS(valuesOf(compiled(def)), "its kernel did not make the result 0, f32[2]");
}

TEST_CASE("inference knows what a sequence holds, and what a loop keeps") {
  const auto typeOfResult = [](const char* outputs) {
    return toString(nn::getType(moduleOf("x f32[2,3]; y f32[2,5]", outputs).outputs()[0]));
  };
  CHECK(typeOfResult("SequenceAt(SequenceConstruct(x, y), 0)") == "f32[2,?]");
  CHECK(
      typeOfResult("ConcatFromSequence(SequenceInsert(SequenceEmpty(), x), axis=0, new_axis=1)") ==
      "f32[?,2,3]");

  NNModule module;
  Builder b(module);
  const NodeRef x = b.input("x", type("f32[2,3]"));
  b.give(b.loop(b.input("n", type("i64[]")), {x, x},
                [&](Builder& inner, NodeRef, const std::vector<NodeRef>& carried) {
                  return std::vector<NodeRef>{inner.mul(carried[0], x),
                                              inner.concat({carried[1], x})};
                }));
  inferTypes(module);
  CHECK(toString(nn::getType(module.outputs()[0])) == "f32[2,3]");
  CHECK(toString(nn::getType(module.outputs()[1])) == "f32[?,3]");
}

}  // namespace
}  // namespace nom::test
