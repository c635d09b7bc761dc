// The flags that all pipelines share, and the example of a vendor's operator.
#include "nomnigraph/Converters/Files.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

struct WithInput : Scratch {
  explicit WithInput(std::string_view outputs, int opset = 20) {
    converters::saveModel(moduleOf("x f32[3]", outputs, opset), *this / "in.onnx");
    converters::saveTensor({"x", tensor("f32[3]", {0, 1, 2})}, *this / "x.npy");
    converters::saveTensor({"dy", tensor("f32[3]", {1, 1, 1})}, *this / "dy.npy");
  }
};

TEST_CASE("grad, run and bench take --list, --skip, --trace and --verify") {
  const WithInput folder("Gelu(x) * Sin(x)");
  CHECK_HAS(folder.run("nom grad --list").out, "grad.sin (gradients.rules:");
  CHECK_HAS(folder.run("nom run --list").out, "  fuse ");
  CHECK(folder.run("nom grad").status == 2);
  CHECK(folder.run("nom grad in.onnx").status == 2);
  CHECK_HAS(folder.run("nom bench in.onnx --skip fsue").err, "did you mean 'fuse'");
  CHECK_HAS(folder.run("nom bench in.onnx --skip fuse --repeat 1").out, "of which 0 fused");

  CHECK_HAS(folder.run("nom grad in.onnx -o g.onnx --verify --trace g").out, "Verified: ");
  CHECK_HAS(folder.read("g/index.html"), "differentiates Sin");
  CHECK_HAS(folder.run("nom run in.onnx --input x=x.npy --verify --trace r").out, "Verified: ");
  CHECK_HAS(folder.read("r/index.html"), "data-rule=\"fuse\"");

  folder.write("my.rules", "grad mine: z = Sin(x) given dz => x: dz * z");
  const Outcome wrong = folder.run("nom grad in.onnx -o wrong.onnx --rules my.rules --verify");
  CHECK(wrong.status == 1);
  CHECK_HAS(wrong.err, "'grad.mine' gives a wrong gradient at Sin");
  CHECK(!folder.has("wrong.onnx"));
}

TEST_CASE("opt and info say which operators they do not understand, and why") {
  const WithInput folder("-(-onnx::ImageDecoder(acme::Thing(x)))", 27);
  for (const char* command : {"nom opt in.onnx", "nom info in.onnx"}) {
    const Outcome done = folder.run(command);
    CHECK_HAS(done.out, "1  ImageDecoder: nomnigraph lacks the meaning of its version 20");
    CHECK_HAS(done.out, "1  acme::Thing: nothing defines it");
  }
  CHECK_HAS(folder.run("nom opt in.onnx --json").out, "\"why_unknown\"");
}

TEST_CASE("the vendor's operator works in rules, folding, checks, gradients, runs and arrays") {
  const WithInput folder(
      "acme::Omega(x) + acme::Omega(Cast(1, to=float32)) - acme::Omega(Exp(x) + Log(Exp(x))) * 0");
  const auto vendor = [&](const std::string& arguments) {
    const Outcome done = folder.run("vendor_operator_example " + arguments);
    CHECK_MESSAGE(done.status == 0, done.err);
    return done.out;
  };
  const std::string report = vendor("opt in.onnx -o out.onnx --verify");
  CHECK_HAS(report, "1  omega_inverse");
  CHECK_HAS(report, "Both models give the same results");
  CHECK_HAS(show(converters::loadModel(folder / "out.onnx")), "Add(acme::Omega(x), 1)");
  CHECK_HAS(vendor("run in.onnx --input x=x.npy --verify"),
            "min 1.56714  mean 2.04143  max 2.55715");
  CHECK_HAS(vendor("grad in.onnx -o grad.onnx --verify"), "Verified: ");
  CHECK_HAS(vendor("run grad.onnx --input x=x.npy --input y0_grad=dy.npy"),
            "min 0.361896  mean 0.490278  max 0.608939");
  CHECK_HAS(vendor("check"), "2 passed, 0 failed, 0 untested");
  CHECK(vendor("") ==
        "omega      f64[3] [0.567143, 1, 1.55715]\n"
        "grad       f64[3] [0.361896, 0.5, 0.608939]\n"
        "derivative f64[1,1]\n[[0.5]]\n");
  CHECK_HAS(folder.run("nom run in.onnx --input x=x.npy").err,
            "cannot run the operator acme::Omega");
}

}  // namespace
}  // namespace nom::test
