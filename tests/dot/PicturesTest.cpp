#include "nomnigraph/Converters/Pictures.h"

#include <cstdlib>

#include "nomnigraph/Converters/Files.h"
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

TEST_CASE("awkward names reach the rendered picture as they are") {
  const std::string name = R"(<b>"a"&amp;\N{x|y}];)";
  NNModule module;
  Builder b(module);
  const NodeRef x = b.input(name, type("f32[2]")),
                huge = b.input(std::string(30'000, '"') + "\xff\x01", type("f32[2]"));
  b.output(b.op(*unknownOperator("acme::</b>\\"), std::array{x, huge}), "\n");
  const Scratch scratch;
  for (const View view : kViews) {
    savePicture(drawModel(module, {.view = view}), scratch / "m.svg");
    CHECK_HAS(scratch.read("m.svg"), R"(&lt;b&gt;&quot;a&quot;&amp;amp;\N{x|y}];)");
    CHECK_HAS(scratch.read("m.svg"), R"(acme::&lt;/b&gt;\)");
  }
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

}  // namespace
}  // namespace nom::test
