#include "nomnigraph/Converters/Pictures.h"

#include <cstdlib>

#include "DotText.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Runtime/Executable.h"
#include "support/Branching.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using converters::drawModel;
using converters::savePicture;
using View = converters::PictureOptions::View;

constexpr std::array kViews{View::Operators, View::Dataflow, View::ControlFlow};

/// Puts a folder alone on the PATH for as long as it lives.
class OnlyOnPath {
 public:
  explicit OnlyOnPath(const std::filesystem::path& folder) {
    if (const char* path = std::getenv("PATH")) before_ = path;
    ::setenv("PATH", folder.c_str(), 1);
  }
  ~OnlyOnPath() { ::setenv("PATH", before_.c_str(), 1); }

 private:
  std::string before_;
};

/// Layers of `length` Tanh, a Softmax and an Add of one mask. `pattern` makes each node's name
/// from its layer, its part of that and its number. With `differs`, Elus that are all different
/// take the place of the Tanhs.
NNModule layered(int layers, int length, const char* pattern, bool differs = false) {
  NNModule module;
  Builder b(module);
  const NodeRef mask = b.op("Neg", {b.input("mask", type("f32[N,4]"))});
  nn::get<Tensor>(mask)->setName("minus_mask");
  NodeRef value = b.input("x", type("f32[N,4]"));
  for (int layer = 0; layer < layers; ++layer) {
    for (int index = 0; index < length + 2; ++index) {
      value = differs && index < length
                  ? b.op("Elu", {value}, {{"alpha", 2.0 + layer * length + index}})
              : index <= length ? b.op(index < length ? "Tanh" : "Softmax", {value})
                                : b.op("Add", {value, mask});
      nn::get<NeuralNetOperator>(nn::getProducer(value))
          ->setLabel(
              fmt::format(fmt::runtime(pattern), layer, index < length ? "mlp" : "att", index));
    }
  }
  b.output(value, "y");
  return module;
}

TEST_CASE("a box has the attributes that matter and its constants, and an edge its type") {
  NNModule module;
  Builder b(module);
  const NodeRef product = b.op("Gemm",
                               {b.input("x", type("f32[N,4]")),
                                b.constant(randomTensor(DType::Float32, {8, 4}, 1), "weight")},
                               {{"transB", std::int64_t{1}}, {"alpha", 1.0}});
  b.output(b.op("Tanh", {Val(b, product) * 0.5}));
  const std::string dot = drawModel(module);
  for (const char* part : {">transB=1<", ">B: f32[8,4]<", ">B: 0.5<", "label=\" f32[N,8] \"",
                           ">products<", ">Mul, Tanh<", "\\nalpha=1", "B: weight f32[8,4] = ["}) {
    CHECK_HAS(dot, part);
  }
  CHECK(countOf(dot, ">alpha=") == 0);
  CHECK(countOf(dot, " -> ") == 4);
  CHECK_HAS(drawModel(moduleOf("x f32[2]", "x * x")), "label=\" twice \"");
}

TEST_CASE("a shared value is drawn beside each user, and no neighbourhood spreads through it") {
  const NNModule module = layered(6, 6, "/net/layer.{}/{}/op_{}");
  CHECK(countOf(drawModel(module, {.whole = true}), "label=\"minus_mask\"") == 7);
  CHECK(countOf(drawModel(layered(5, 6, "{}{}{}"), {.whole = true}), "label=\"minus_mask\"") == 0);

  const std::string near = drawModel(module, {.around = "/net/layer.2/att/op_6"});
  CHECK(countOf(near, "<b>Add") == 1);
  CHECK(countOf(near, "<b>Neg") == 0);
  CHECK_HAS(near, "label=\"minus_mask\"");
  CHECK_HAS(near, "1 more use");
  CHECK(countOf(drawModel(module, {.around = "minus_mask", .depth = 1}), "<b>Add") == 6);
  CHECK_FAILS(drawModel(module, {.around = "Softmax"}),
              "did you mean '/net/layer.0/att/op_6', '/net/layer.1/att/op_6' or");
}

TEST_CASE("scopes collapse to a depth and open by name, however they are spelled") {
  for (const char* pattern : {"/net/layer.{}/{}/op_{}", "net.layer.{}.{}.op_{}"}) {
    const NNModule module = layered(3, 4, pattern);
    // The mask's Neg has no name, and joins the scope of its users.
    CHECK_HAS(drawModel(module, {.collapse = 1}), ">19 operators<");
    const std::string layers = drawModel(module, {.collapse = 2});
    CHECK(countOf(layers, "<b>layer.") == 3);
    CHECK(countOf(layers, ">6 operators<") == 3);
    CHECK(countOf(drawModel(module, {.collapse = 3}), "<b>mlp</b>") == 3);

    const std::string opened = drawModel(module, {.open = {"layer.1"}});
    CHECK(countOf(opened, "<b>layer.") == 2);
    CHECK(countOf(opened, "<b>Tanh") == 4);
    CHECK_FAILS(drawModel(module, {.open = {"layer"}}), "has no scope 'layer'; did you mean");
  }
  CHECK_FAILS(drawModel(layered(1, 1, "op{}{}.{}"), {.open = {"a"}}), "no node has a name like");
}

TEST_CASE("a model too large to lay out is collapsed, with a note that opens a part") {
  std::string note;
  const auto listen = [&](std::string_view text) { note = text; };
  const NNModule scoped = layered(12, 48, "/net/layer.{}/{}/op_{}", true);
  const std::string dot = drawModel(scoped, {.onCollapse = listen});
  CHECK(countOf(dot, "<b>layer.") == 12);
  CHECK_HAS(note, "--open /net/layer.0,");
  CHECK_HAS(dot, "--open /net/layer.0,");
  CHECK(countOf(drawModel(scoped, {.open = {"/net/layer.0"}}), "<b>Elu") == 48);
  CHECK(countOf(drawModel(scoped, {.whole = true}), "<b>Elu") == 12 * 48);

  for (const char* pattern : {"op_{}_{}_{}", "/net/op_{}_{}_{}"}) {
    CHECK(countOf(drawModel(layered(12, 48, pattern, true), {.onCollapse = listen}), "<b>from ") ==
          24);
    CHECK_HAS(note, "runs of operators are collapsed. See a part with --around ");
  }
}

TEST_CASE("blocks and groups are frames, and a loop hands its values on") {
  const std::string loop = drawModel(branchInLoop());
  for (const char* part : {"Loop: body", "If: then", "If: else", "next trip"})
    CHECK_HAS(loop, part);

  const Scratch scratch;
  scratch.write("g.ir", R"(graph(%dy : Tensor):
  %two : int = prim::Constant[value=2]()
  %dx : Tensor = prim::GradOf[name="aten::mul"](%dy)
    block0():
      %1 : Tensor = aten::mul(%dy, %two), scope: __module.a/__module.a.b # m.py:1:0
      -> (%1)
  %2 : Tensor = aten::neg(%dx), scope: __module.a/__module.a.c # m.py:2:0
  %3 : Tensor = aten::exp(%2), scope: __module.a/__module.a.c # m.py:3:0
  return (%3)
)");
  const std::string gradient = scratch.run("nom dot g.ir --collapse 2").out;
  for (const char* part : {"label=\"GradOf aten::mul\"", ">#1: 2<", "<b>c</b>"})
    CHECK_HAS(gradient, part);
  CHECK(countOf(gradient, " -> ") == 3);
}

TEST_CASE("awkward names reach the rendered picture as they are") {
  const std::string name = R"(<b>"a"&amp;\N{x|y}];)";
  NNModule module;
  Builder b(module);
  const NodeRef x = b.input(name, type("f32[2]")),
                huge = b.input(std::string(30'000, '"') + "\xff\x01", type("f32[2]"));
  b.output(b.op(*unknownOperator("acme::</b>\\"), std::array{x, huge}), "\n");
  nn::get<NeuralNetOperator>(module.opsInOrder()[0])->setLabel(name + "/" + name);
  const Scratch scratch;
  for (const View view : kViews) {
    savePicture(drawModel(module, {.view = view}), scratch / "m.svg");
    CHECK_HAS(scratch.read("m.svg"), R"(&lt;b&gt;&quot;a&quot;&amp;amp;\N{x|y}];)");
    CHECK_HAS(scratch.read("m.svg"), R"(acme::&lt;/b&gt;\)");
  }
}

TEST_CASE("awkward names stay text in scopes, titles and what hovering shows") {
  const Scratch scratch;
  const NNModule module = layered(2, 1, R"(<i>\N&lt;"{}/{}{})");
  savePicture(drawModel(module, {.collapse = 1, .title = "]]><x>"}), scratch / "m.svg");
  CHECK_HAS(scratch.read("m.svg"), R"(>&lt;i&gt;\N&amp;lt;&quot;0<)");
  CHECK_HAS(scratch.read("m.svg"), R"(open &lt;i&gt;\N&amp;lt;&quot;0)");
  CHECK_HAS(scratch.read("m.svg"), "]]&gt;&lt;x&gt;");
}

TEST_CASE("a neighbourhood shows only the operators near a name") {
  const NNModule module = moduleOf("x f32[2]", "Relu(Abs(Neg(Tanh(Exp(x)))))");
  const auto shown = [&](View view, const char* around, int depth) {
    const std::string dot = drawModel(module, {.view = view, .around = around, .depth = depth});
    Names names = operatorNames(module);
    std::erase_if(names, [&](const std::string& op) {
      return dot.find(view == View::ControlFlow ? op + "(" : "<b>" + op) == std::string::npos;
    });
    return names;
  };
  for (const View view : kViews) CHECK(shown(view, "y0", 2) == Names{"Abs", "Relu"});
  CHECK(shown(View::Operators, "x", 0) == Names{"Exp"});
  CHECK(shown(View::Operators, "x", 1000).size() == 5);
  CHECK_FAILS(shown(View::Operators, "y00", 1), "no node or value 'y00'; did you mean 'y0'?");

  NNModule idle;
  Builder(idle).constant(TensorData::scalar(DType::Float32, 1), "spare");
  CHECK_FAILS(drawModel(idle, {.around = "spare"}), "nothing to draw around 'spare'");
}

TEST_CASE("the control-flow view shortens a long block, but not what is marked") {
  NNModule module;
  Builder b(module);
  NodeRef value = b.input("x", type("f32[2]"));
  for (int count = 0; count < 100; ++count) value = b.op(count == 50 ? "Tanh" : "Neg", {value});
  CHECK_HAS(drawModel(module, {.view = View::ControlFlow}), "... 76 operators");
  CHECK_HAS(drawModel(module, {.view = View::ControlFlow, .marked = {module.opsInOrder()[50]}}),
            "Tanh(");
}

TEST_CASE("nom dot draws a model with control flow in each view") {
  const Scratch scratch;
  converters::saveModel(branchInLoop(), scratch / "m.onnx");
  const Outcome cfg = scratch.run("nom dot m.onnx --view cfg");
  for (const char* part : {"b0(trips, flag, x):", " = If(flag)", "b2 -> b3 [label=\" T\"]",
                           "b1 -> b6 [label=\" F\"]", "b5 -> b1;", "return y"}) {
    CHECK_HAS(cfg.out, part);
  }
  for (const std::string view : {"ops", "dataflow", "cfg"}) {
    CHECK(scratch.run("nom dot m.onnx -o m.svg --view " + view).status == 0);
    CHECK_HAS(scratch.read("m.svg"), "Tanh");
  }
}

TEST_CASE("a Graphviz that is missing, fails or is slow leaves no picture") {
  const Scratch scratch;
  const OnlyOnPath path(scratch / "");
  const auto install = [&](const std::string& script) {
    std::filesystem::permissions(scratch.write("dot", "#!/bin/sh\n" + script + "\n"),
                                 std::filesystem::perms::owner_all);
  };
  const std::string dot = drawModel(moduleOf("x f32[2]", "Exp(x)"));
  CHECK_FAILS(savePicture(dot, scratch / "m.svg"), "is not installed");
  install("echo out of ink >&2; exit 1");
  CHECK_FAILS(savePicture(dot, scratch / "m.svg"), "Graphviz failed: out of ink");
  install("exec /bin/sleep 600");
  CHECK_FAILS(savePicture(dot, scratch / "m.svg", std::chrono::milliseconds(20)), "after 0.02 s");
  CHECK_FALSE(scratch.has("m.svg"));

  CHECK_FAILS(savePicture(dot, scratch / "m.jpg"), "end its name with");
  savePicture(dot, scratch / "m.dot");
  CHECK(scratch.read("m.dot") == dot);
}

TEST_CASE("a compiled product is drawn as the operators that it stands for") {
  const Executable executable = compile(moduleOf("a f32[4,4]; b f32[4,4]", "Relu(MatMul(a, b))"));
  const std::string dot = converters::drawModel(executable.module());
  CHECK_HAS(dot, ">MatMul Relu<");
  CHECK(dot.find("your own") == std::string::npos);
}

}  // namespace
}  // namespace nom::test
