#include "support/Check.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

/// Has `m.onnx`, in which x goes through a, b and c to y, and `wrong.onnx`, whose b differs.
struct WithChain : Scratch {
  WithChain() {
    for (const auto& [name, second] : {std::pair("m", "Sin"), {"wrong", "Cos"}}) {
      write("chain.ir", std::string(R"(graph(%x : Float(1, 4)):
    %a = onnx::Relu(%x)
    %b = onnx::)") + second +
                            R"((%a)
    %c = onnx::Tanh(%b)
    %y = onnx::Add(%c, %a)
    return (%y)
    with model[opset=20])");
      REQUIRE(run("nom opt chain.ir --passes none -o " + std::string(name) + ".onnx").status == 0);
    }
  }
};

TEST_CASE("a model that is cut in two and joined again is the same") {
  const WithChain folder;
  const Outcome done = folder.run(
      "nom edit m.onnx --output a --output b --verify -o head.onnx && "
      "nom edit m.onnx --input a --input b --verify -o tail.onnx && "
      "nom edit head.onnx --then tail.onnx --verify -o whole.onnx && nom compare m.onnx "
      "whole.onnx");
  INFO(done.out, done.err);
  CHECK(done.status == 0);
  CHECK(folder.run("nom info head.onnx").out.find("Tanh") == std::string::npos);
  CHECK(folder.run("nom info tail.onnx").out.find("Relu") == std::string::npos);
}

TEST_CASE("values are exposed and renamed, and a fixed size becomes dynamic") {
  const WithChain folder;
  const Outcome done = folder.run(
      "nom edit m.onnx --expose b --rename x=image --rename b=hidden --dynamic x:0=batch --verify "
      "-o out.onnx && nom info out.onnx");
  INFO(done.err);
  CHECK_HAS(done.out, "image");
  CHECK_HAS(done.out, "hidden");
  CHECK_HAS(done.out, "f32[batch,4]");
}

TEST_CASE("an edit that cannot be made says why, and writes nothing") {
  const WithChain folder;
  REQUIRE(folder.run("nom edit m.onnx --rename b=hidden -o named.onnx").status == 0);
  CHECK_HAS(folder.run("nom edit named.onnx --output hiden -o out.onnx").err, "'hidden'");
  CHECK(folder.run("nom edit m.onnx --rename b=a -o out.onnx").status == 1);
  CHECK(!folder.has("out.onnx"));
}

TEST_CASE("nom compare names the first value that differs") {
  const Outcome done = WithChain().run("nom compare m.onnx wrong.onnx");
  CHECK(done.status == 1);
  CHECK_HAS(done.out + done.err, "'b'");
  CHECK_HAS(done.out + done.err, "Cos");
}

TEST_CASE("nom reduce keeps only what the command fails on") {
  const WithChain folder;
  const Outcome done =
      folder.run("nom reduce m.onnx -o small.onnx -- sh -c '! grep -q Tanh \"$0\"' {}");
  INFO(done.out, done.err);
  REQUIRE(done.status == 0);
  const std::string left = folder.run("nom info small.onnx").out;
  CHECK_HAS(left, "Tanh");
  for (const char* gone : {"Relu", "Sin", "Add"}) CHECK(left.find(gone) == std::string::npos);

  CHECK(folder.run("nom reduce m.onnx -o none.onnx -- true {}").status == 1);
  CHECK(!folder.has("none.onnx"));
}

TEST_CASE("regions are written as files, and drawn each in its own colour") {
  const WithChain folder;
  folder.write("t.rules", "allow Relu, Tanh, Add");
  const Outcome done =
      folder.run("nom partition m.onnx --target t.rules -o p.onnx --split parts --verify");
  INFO(done.err);
  CHECK_HAS(done.out, "2 regions");
  CHECK_HAS(folder.run("nom info parts/Region1.onnx").out, "Tanh");
  const std::string picture = folder.run("nom dot m.onnx --target t.rules").out;
  for (const char* part : {"region 0", "region 1", "#0072b2", "#f0b240"}) CHECK_HAS(picture, part);
}

TEST_CASE("a model that does not fit its target is not written") {
  const WithChain folder;
  const Outcome done = folder.run("nom opt m.onnx -o out.onnx --target '" + sourceFolder() +
                                  "/examples/targets/small_npu.rules'");
  CHECK(done.status == 1);
  CHECK_HAS(done.err, "Sin");
  CHECK(!folder.has("out.onnx"));
}

}  // namespace
}  // namespace nom::test
