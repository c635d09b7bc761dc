#include <cmath>
#include <limits>

#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Rules.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using converters::parseIrText;
using converters::printIrText;

constexpr const char* kScript = R"(graph(%self : __torch__.nets.Gate,
      %x.1 : Float(2, *, strides=[7, 1], requires_grad=0, device=cuda:0),
      %table : Dict(str, Tensor[]),
      %n : int?):
  %half : float = prim::Constant[value=0.50000000000000011]() # gate.py:3:8
  %w : Float(2, strides=[1]) = prim::Constant[value=0.2500 1.5000 [ CPUFloatType{2} ]]()
  %big : Tensor = prim::Constant[value=<Tensor>]()
  %word : str = prim::Constant[value="a # b, \"c\"]"](), scope: __module.a/__module.a.b # gate.py:4:0
  %pair : (Tensor, (int, bool)) = prim::FusionGroup_0(%x.1)
   = prim::If(%n)
    block0():
      %inner : Tensor = prim::DifferentiableGraph_1(%w)
      -> ()
    block1():
      -> ()
  return (%pair)
with prim::FusionGroup_0 = graph(%x.1 : Tensor):
  %1 : Tensor = prim::TensorExprGroup_0(%x.1)
  return (%1)
with prim::TensorExprGroup_0 = graph(%0 : Tensor):
  return (%0)
with prim::DifferentiableGraph_1 = graph(%0 : Tensor):
  %1 : Tensor = aten::neg_(%0)
  return (%1)
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string nestedIfs(int depth) {
  std::string text = "graph(%c : bool):\n";
  for (int level = 0; level < depth; ++level) text += "= prim::If(%c) block0():\n";
  for (int level = 0; level < depth; ++level) text += "-> ()\n";
  return text + "return (%c)";
}

TEST_CASE("TorchScript prints back as it was read, and so does its copy") {
  const NNModule module = parseIrText(kScript);
  CHECK(printIrText(module) == kScript);
  CHECK(printIrText(module.copy()) == kScript);
  checkWellFormed(module);
  CHECK_FAILS(converters::serializeOnnx(module), "until it is lowered");
}

TEST_CASE("IR text reads the same with a BOM, CRLF, tabs and blank lines") {
  CHECK(printIrText(parseIrText("\xef\xbb\xbf" + replaced(kScript, "\n", " \r\n\r\n"))) == kScript);
  CHECK(printIrText(parseIrText("\n# a remark\n" + replaced(kScript, "  ", "\t"))) == kScript);
}

TEST_CASE("an error in IR text gives file, line and column") {
  const auto read = [](const std::string& body) {
    return parseIrText("graph(%x : Float(4)):\n" + body, "g.ir");
  };
  CHECK_FAILS(read("  %y : Tensor = aten::abs(%z)\n return (%y)"), "g.ir:2:27: %z is not defined");
  CHECK_FAILS(read("  %x : Tensor = aten::abs(%x)\n return (%x)"), "g.ir:2:3: %x is defined twice");
  CHECK_FAILS(read("  %y : Tensor aten::abs(%x)"), "g.ir:2:15: expected '='");
  CHECK_FAILS(read("  %y = prim::Constant[value=\"a]()\n"), "g.ir:2:29: this string has no end");
  CHECK_FAILS(read("  %y = prim::FusionGroup_0(%x)\n return (%y)"), "with prim::FusionGroup_0");
  CHECK_FAILS(read("  = prim::If(%x) block0(): %y = aten::abs(%x) -> ()\n return (%y)"),
              "g.ir:3:10: %y is not defined");
  CHECK_FAILS(read("  %y = onnx::Add(%x)\n return (%y)"), "g.ir:2:8: Add lacks its operand");
  CHECK_FAILS(read("  %y : Long(4) = onnx::Neg(%x)\n return (%y)"), "but is Float(4)");
  CHECK_FAILS(read("  %y : Long(2) = onnx::Constant[value={1}]()\n return (%y)"), "2 elements");
  CHECK_FAILS(read("  return (%x)\nwith %w[value=1]"), "g.ir:3:15: the graph has no value %w");
}

TEST_CASE("IR text that is cut short is refused wherever it ends") {
  const std::string whole = kScript;
  for (std::size_t size = 0; size + 1 < whole.size(); ++size) {
    CHECK_FAILS(parseIrText(whole.substr(0, size)), "<text>:");
  }
}

TEST_CASE("blocks of IR text nest 256 deep and no deeper") {
  CHECK(parseIrText(nestedIfs(256)).opsInOrder().size() == 256);
  CHECK_FAILS(parseIrText(nestedIfs(257)), "nest more than 256 deep");
  CHECK_FAILS(parseIrText(nestedIfs(50'000)), "nest more than 256 deep");
}

TEST_CASE("a script is built, loses a block, and is numbered anew in a copy") {
  NNModule module;
  converters::ScriptBuilder top(module);
  const auto add = [](converters::ScriptBuilder& b, NodeRef x, NodeRef y) {
    return b.op("Tensor", "aten::add", {x, y, b.op("int", "prim::Constant", {}, {{"value", 1}})});
  };
  const NodeRef x = top.input("Tensor", "x");
  const NodeRef twice = add(top, x, x);
  const NodeRef branch = top.begin("prim::If", {top.input("bool", "flag")});
  top.output(top.addResult(branch, "Tensor"));
  converters::ScriptBuilder yes = top.addBlock(branch), no = top.addBlock(branch);
  yes.output(add(yes, twice, twice));
  no.output(no.op("Tensor", "aten::neg", {twice}));
  CHECK_HAS(printIrText(module),
            "      %6 : Tensor = aten::add(%2, %2, %5)\n      -> (%6)\n    block1");

  CHECK_FAILS(top.eraseBlock(branch, 2), "no block 2");
  top.eraseBlock(branch, 0);
  checkWellFormed(module);
  CHECK(printIrText(module) == R"(graph(%x : Tensor,
      %flag : bool):
  %1 : int = prim::Constant[value=1]()
  %2 : Tensor = aten::add(%x, %x, %1)
  %4 : Tensor = prim::If(%flag)
    block0():
      %7 : Tensor = aten::neg(%2)
      -> (%7)
  return (%4)
)");
  CHECK(printIrText(converters::renumberedCopy(module)) == R"(graph(%x : Tensor,
      %flag : bool):
  %2 : int = prim::Constant[value=1]()
  %3 : Tensor = aten::add(%x, %x, %2)
  %4 : Tensor = prim::If(%flag)
    block0():
      %5 : Tensor = aten::neg(%3)
      -> (%5)
  return (%4)
)");
}

TEST_CASE("text with onnx:: operators is an ordinary module, which rules rewrite") {
  NNModule module = parseIrText(R"(
    graph(%x : Float(N, 4)):
      %n : Float(N, 4) = onnx::Neg(%x)
      %m = onnx::Neg(%n)
      %y : Tensor = onnx::Tanh(%m)
      return (%y, %n))");
  rules::RuleSet rules;
  rules.parse("rule double_neg: Neg(Neg(x)) => x");
  Rewriter rw(module);
  rules::applyRules(rw, rules);
  CHECK(operatorNames(module) == Names{"Neg", "Tanh"});
  CHECK_HAS(printIrText(module), "%y : Float(N, 4) = onnx::Tanh(%x)");
}

// Users keep such text, so this one must go on reading as it does.
TEST_CASE("stored IR text opens, prints the same, and survives ONNX") {
  const std::string stored = R"(graph(%"in:0" : Float(batch, 2),
      %go : Bool(),
      %gain : Float("n 2")):
  %top : Float() = onnx::Constant[value={1.5}]()
  %odd : Float(2) = onnx::Constant[value=<Tensor>]()
  %/clip/out : Float(batch, 2) = onnx::Clip(%"in:0", None, %top), scope: "first clip"
  %y : Float(batch, 2) = onnx::If(%go)
    block0():
      %a : Float(batch, 2) = onnx::LeakyRelu[alpha=0.1](%/clip/out)
      -> (%a)
    block1():
      %b : Float(batch, 2) = onnx::Max(%/clip/out, %odd)
      -> (%b)
  %z : Half, None = acme::Mix[sizes=[], gains=annotate(List[float], []), names=["a\n"], t=Long(1){-3}](%gain)
  %u : Tensor = "Relu"[vendor=1](%z)
  return (%y, %z, %u)
with model[opset=17, ir_version=8, domains=["acme"], versions=[3], graph_proto="\022\001g"]
with %gain[value=Float(1){2.}]
with %odd[value=Float(2){"AADAfwAAgD8="}]
with %y[graph_protos=["\022\001t", "\022\001e"]]
)";
  const NNModule module = parseIrText(stored);
  CHECK(module.opset == 17);
  CHECK(printIrText(module) == stored);
  CHECK(printIrText(converters::parseOnnx(converters::serializeOnnx(module))) == stored);
  const TensorData& odd = *nn::getConstant(nn::getInput(module.opsInOrder()[3], 1));
  CHECK(std::isnan(odd.doubleAt(0)));
  CHECK(odd.doubleAt(1) == 1);
}

TEST_CASE("weights read back from IR text bit for bit") {
  std::vector<TensorData> weights{
      TensorData::of(std::vector{-0.0F, 1e-45F, std::numeric_limits<float>::infinity(), 1e30F}),
      TensorData::of(std::vector{0.1, 5e-324}), TensorData::of(std::vector{UINT64_MAX}),
      TensorData::of(Ints{INT64_MIN}), TensorData::of(Ints{})};
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Int8, DType::Bool}) {
    for (const std::int64_t size : {3, 17, 18, 19})
      weights.push_back(randomTensor(dtype, {size}, 1));
  }
  NNModule module;
  Builder builder(module);
  for (const TensorData& each : weights) builder.output(builder.constant(each, "same"));
  const NNModule read = parseIrText(printIrText(module));
  REQUIRE(read.outputs().size() == weights.size());
  for (std::size_t index = 0; index < weights.size(); ++index) {
    CHECK((*nn::getConstant(read.outputs()[index]) == weights[index]));
  }
}

TEST_CASE("a compiled module, and one with autodiff subgraphs, print and read back") {
  NNModule module = moduleOf("x f32[2,2]; w f32[2,2]", "Tanh(MatMul(x, w) + 1) * x");
  const Feeds feeds{{"x", randomTensor(DType::Float32, {2, 2}, 1)},
                    {"w", randomTensor(DType::Float32, {2, 2}, 2)}};
  const std::vector<TensorData> want = evaluate(module, feeds);
  CHECK(difference(evaluate(parseIrText(printIrText(compile(module).module())), feeds), want,
                   1e-6) == "");
  createAutodiffSubgraphs(module);
  const std::string text = printIrText(module);
  CHECK_HAS(text, "prim::DifferentiableGraph");
  CHECK(printIrText(parseIrText(text)) == text);
  CHECK(difference(evaluate(parseIrText(text), feeds), want) == "");
  CHECK(difference(evaluate(converters::parseOnnx(converters::serializeOnnx(module)), feeds),
                   want) == "");
}

}  // namespace
}  // namespace nom::test
