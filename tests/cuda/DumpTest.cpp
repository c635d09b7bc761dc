// Printing kernels, which needs neither a GPU nor the toolkit.
#include "Harness.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Runtime/Executable.h"

using namespace nom;
using namespace nom::test;

TEST_CASE("a kernel's text spells its operators, and holds no size") {
  const Names sources = cudaSources(moduleOf("x f32[7001,4]; b f32[4]", "Tanh(x + b) * 0.1"));
  REQUIRE(sources.size() == 1);
  CHECK_HAS(sources[0], "void element(float x0, float x1, float& y0)");
  CHECK_HAS(sources[0], "= Add(x0, x1);");
  CHECK_HAS(sources[0], "= 0.1f;");
  CHECK(sources == cudaSources(moduleOf("p f32[N,M]; q f32[M]", "Tanh(p + q) * 0.1")));
}

TEST_CASE("--dump-kernels writes a file for each group, without inputs or a driver") {
  const Scratch scratch;
  const repr::NNModule module = moduleOf("x f32[4,4]", "Exp(MatMul(Tanh(x) + 1, x))");
  converters::saveModel(module, scratch / "m.onnx");
  const Outcome outcome = scratch.run("NOM_CUDA_DRIVER=./none " + nomCommand() +
                                      " run m.onnx --device cuda --dump-kernels out/kernels");
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.out, "wrote 2 kernels");
  CHECK(Names{scratch.read("out/kernels/kernel_0.cu"), scratch.read("out/kernels/kernel_1.cu")} ==
        cudaSources(module));

  const Outcome blocked = scratch.run(nomCommand() + " run m.onnx --dump-kernels m.onnx");
  CHECK(blocked.status == 1);
  CHECK_HAS(blocked.err, "cannot make the folder m.onnx");
}
