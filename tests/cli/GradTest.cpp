#include "support/Check.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

TEST_CASE("the training example's loss falls") {
  const Outcome done =
      Scratch().run("bash '" + sourceFolder() + "/examples/train/train.sh' out 11");
  INFO(done.out, done.err);
  REQUIRE(done.status == 0);
  const auto lossAt = [&](const std::string& step) {
    const std::string line = "step " + step + ": loss ";
    REQUIRE(done.out.find(line) != std::string::npos);
    return std::stod(done.out.substr(done.out.find(line) + line.size()));
  };
  CHECK(lossAt("0") > 1);
  CHECK(lossAt("11") < lossAt("10"));
  CHECK(lossAt("11") < 0.75 * lossAt("0"));
}

TEST_CASE("nom grad says when the opset rises, writes a pair, and leaves no file on an error") {
  const Scratch folder;
  folder.write("m.ir", R"(graph(%x : Float(4, 2), %i : Long(N)):
    %rows = onnx::Gather(%x, %i)
    %y = onnx::Exp(%rows)
    return (%y)
    with model[opset=13])");
  const Outcome pair = folder.run("nom grad m.ir -o f.onnx --split b.onnx && nom info b.onnx");
  CHECK(pair.status == 0);
  CHECK_HAS(pair.err, "the opset rose from 13 to 16");
  CHECK_HAS(pair.out, "ScatterElements");
  CHECK(folder.has("f.onnx"));

  CHECK(folder.run("nom grad m.ir -o g.onnx --wrt z").status == 1);
  CHECK(folder.run("nom grad m.ir -o g.onnx --split ./g.onnx").status == 2);
  CHECK(!folder.has("g.onnx"));
}

}  // namespace
}  // namespace nom::test
