#include "nomnigraph/Converters/Files.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

constexpr const char* kCommandScript = R"(graph(%x : Tensor):
  %1 : Tensor = aten::neg(%x) # f.py:2:4
  %2 : Tensor = aten::gelu(%1)
  %3 : (Tensor, Tensor) = prim::TupleConstruct(%1, %2)
  return (%3)
)";

void writeScript(const Scratch& scratch) {
  scratch.write("f.ir", kCommandScript);
  std::filesystem::create_directory(scratch / "data");
  converters::saveTensor({"", tensor("f64[2]", {1, -2})}, scratch / "data/input_0.pb");
}

TEST_CASE("nom prints, describes, draws and runs TorchScript") {
  const Scratch scratch;
  writeScript(scratch);
  CHECK(scratch.run("nom opt f.ir --passes none -o same.ir").status == 0);
  CHECK(scratch.read("same.ir") == kCommandScript);
  CHECK_HAS(scratch.run("nom info f.ir").out, "aten::gelu");
  CHECK_HAS(scratch.run("nom dot f.ir").out, "aten::gelu");
  CHECK_HAS(scratch.run("nom run f.ir --data data").out, "[-1, 2]");
  CHECK_HAS(scratch.run("nom bench f.ir --data data --repeat 1").out, "x: f64[2]");
}

TEST_CASE("nom opt converts TorchScript to ONNX, with the types of the samples") {
  const Scratch scratch;
  writeScript(scratch);
  CHECK_HAS(scratch.run("nom opt f.ir -o f.onnx").err, "--data");
  CHECK(!scratch.has("f.onnx"));

  REQUIRE(scratch.run("nom opt f.ir -o f.onnx --data data").status == 0);
  const repr::NNModule module = converters::loadModel(scratch / "f.onnx");
  CHECK(module.opset == 20);
  CHECK(toString(repr::nn::getType(module.inputs()[0])) == "f64[?]");
  CHECK(operatorNames(module).front() == "Neg");
  CHECK(module.outputs().size() == 2);
  CHECK(scratch.read("f.onnx").find("f.py") == std::string::npos);

  REQUIRE(scratch.run("nom opt f.ir -o old.ir --data data --opset 17").status == 0);
  CHECK_HAS(scratch.read("old.ir"), "onnx::Erf");
  CHECK_HAS(scratch.read("old.ir"), "with model[opset=17]");
}

TEST_CASE("a user's rule meets TorchScript as it was read") {
  const Scratch scratch;
  writeScript(scratch);
  scratch.write("r.rules", "rule cheaper: aten::gelu(x) => Relu(x)\n");
  CHECK_HAS(scratch.run("nom opt f.ir --rules r.rules -o g.ir").out, "1  cheaper");
  CHECK_HAS(scratch.read("g.ir"), "onnx::Relu(%1)");
}

}  // namespace
}  // namespace nom::test
