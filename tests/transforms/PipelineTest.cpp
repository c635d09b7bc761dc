// The pipelines of opt, grad and compile, and the steps that change a module's interface.
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Verify.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using transforms::Pipeline;

Names passNames(const Pipeline& pipeline) {
  Names names;
  for (const transforms::Pass& pass : pipeline.passes) names.push_back(pass.name);
  return names;
}

Names valueNames(const std::vector<NodeRef>& values) {
  Names names;
  for (const NodeRef value : values) names.push_back(nn::getName(value));
  return names;
}

transforms::Verification verified(const NNModule& original, const Pipeline& pipeline) {
  NNModule module = original.copy();
  transforms::Verifier verifier(module, pipeline);
  Rewriter rw(module);
  rw.addListener(verifier);
  pipeline.run(rw);
  return verifier.finish();
}

TEST_CASE("opt, grad and compile are lists of named passes") {
  CHECK(passNames(transforms::optimizePipeline()) == Names{"clean", "rules", "simplify"});
  CHECK(passNames(compilePipeline()) == Names{"open", "rules", "lower", "dense", "fuse"});
  Pipeline pipeline = gradientPipeline();
  CHECK(passNames(pipeline) == Names{"weights", "opset", "clean", "rules", "simplify", "expand",
                                     "backward", "widen", "tidy", "interface"});
  CHECK_FAILS(pipeline.leaveOut("backward"), "cannot be left out");
  CHECK_FAILS(pipeline.leaveOut("grad.tanhh"), "did you mean 'grad.tanh'");
  CHECK_FAILS(pipeline.insertAfter("fuse", {}), "there is no pass 'fuse'");
}

TEST_CASE("a pass of one's own can go anywhere, and a step can be left out") {
  const NNModule module = moduleOf("x f32[4]", "Mish(x)");
  Names seen;
  CompileOptions options{.skip = {"fuse"}};
  options.runner = [&](Pipeline& pipeline, NNModule& copy) {
    pipeline.insertAfter("lower",
                         {"look", "", [&](Rewriter& rw) { seen = operatorNames(rw.module()); }});
    pipeline.run(copy);
  };
  const Executable executable = compile(module, options);
  CHECK(seen == Names{"Softplus", "Tanh", "Mul"});
  CHECK(operatorNames(executable.module()) == seen);
  const Feeds feeds{{"x", randomTensor(DType::Float32, {4}, 1)}};
  CHECK(difference(executable.run(feeds), evaluate(module, feeds), 1e-6) == "");
}

TEST_CASE("each operator's backward code is a step that is named for its statement") {
  const auto fired = [](const GradOptions& options) {
    NNModule module = moduleOf("x f32[4]", "Softsign(Sin(x)) * x");
    const Report report = gradientPipeline(options).run(module);
    CHECK(valueNames(module.outputs()) == Names{"y0", "x_grad"});
    return report;
  };
  const Report all = fired({});
  CHECK(all.fired("grad.sin") == 1);
  CHECK(all.fired("grad.softsign") == 1);
  const Report byBody = fired({.skip = {"grad.softsign"}});
  CHECK(byBody.fired("grad.softsign") == 0);
  CHECK(byBody.fired("grad.abs") == 1);
}

TEST_CASE("verifying holds backward code to finite differences") {
  const NNModule module =
      moduleOf("x f32[N,4]; w f32[4,4]", "Softmax(Relu(MatMul(x, w)) + [0, 0, 0, -3e38]) * Sin(x)");
  const transforms::Verification right = verified(module, gradientPipeline());
  CHECK(right.unverified == Names());
  CHECK(right.wholeRuns > 0);
  for (const char* wrong :
       {"z = Sin(x) given dz => x: -dz * Cos(x)", "z = Sin(x) given dz => x: dz * Cos(x) * 1.02",
        "z = Relu(x) given dz => x: dz", "z = x * Sin(y) given dz => x: dz * Sin(y), y: dz * x",
        "z = MatMul(a, b) given dz => a: MatMul(dz, b), b: MatMul(Transpose(a), dz)"}) {
    INFO(std::string(wrong));
    const GradOptions options{.rules = rules::parseRules(std::string("grad mine: ") + wrong)};
    CHECK_FAILS(verified(module, gradientPipeline(options)), "'grad.mine' gives a wrong gradient");
  }
}

TEST_CASE("a gradient is verified inside its operator's domain") {
  const NNModule module = moduleOf("x f32[N,8]", "Sqrt(x), Acosh(x)");
  CHECK(verified(module, gradientPipeline()).unverified == Names());
  const GradOptions options{.rules =
                                rules::parseRules("grad mine: z = Sqrt(x) given dz => x: dz / z")};
  CHECK_FAILS(verified(module, gradientPipeline(options)), "'grad.mine' gives a wrong gradient");
}

TEST_CASE("made-up indices that repeat are not held against the gradient of a scatter") {
  const NNModule module = moduleOf("x f32[5]; i i64[2]; u f32[2]", "ScatterElements(x, i, u)");
  CHECK(verified(module, gradientPipeline()).unverified == Names());
}

TEST_CASE("verifying reaches lowering, fusion and the kernels") {
  NNModule module = moduleOf("x f32[N,4]; w f32[4,4]", "Gelu(Gemm(x, w, [1, 2, 3, 4]))");
  CHECK(verified(module, compilePipeline()).unverified == Names());

  Pipeline pipeline = compilePipeline();
  pipeline.insertAfter("lower", {"careless", "", [](Rewriter& rw) {
                                   rules::applyRules(
                                       rw, rules::parseRules("rule erf: Erf(x) => Tanh(x)"));
                                 }});
  CHECK_FAILS(verified(module, pipeline), "'erf' changes the model's results");

  const Executable other = compile(moduleOf("x f32[N,4]; w f32[4,4]", "Relu(MatMul(x, w))"));
  transforms::Verifier verifier(module, {});
  CHECK_FAILS(verifier.finish([&](const Feeds& feeds) { return other.run(feeds); }),
              "the kernels give another result");
}

TEST_CASE("a pass can add, drop and rename inputs and outputs") {
  NNModule module = moduleOf("x f32[2]; idle f32[2]", "Tanh(Exp(x)), Sin(x)");
  const NodeRef x = module.inputs()[0];
  const transforms::Pass edit{"edit", "", [](Rewriter& rw) {
                                const NodeRef exp = nn::getOutput(rw.opsInOrder().front());
                                rw.addOutput(exp, "inner");
                                rw.dropOutput(1);
                                rw.dropInput(rw.module().inputs()[1]);
                                rw.rename(rw.module().inputs()[0], "image");
                                rw.addInput("scale", type("f32[]"));
                              }};
  CHECK_HAS(verified(module, {{edit}}).whyNotWhole, "dropped or renamed");

  Rewriter rw(module);
  edit(rw);
  CHECK(valueNames(module.inputs()) == Names{"image", "scale"});
  CHECK(valueNames(module.outputs()) == Names{"y0", "inner"});
  CHECK(show(module) == "Tanh(Exp(image)), Exp(image)");
  CHECK(operatorNames(module) == Names{"Exp", "Tanh"});
  CHECK(rw.report().fired("edit") == 5);

  CHECK_FAILS(rw.dropInput(x), "is still in use");
  CHECK_FAILS(rw.rename(x, "inner"), "'inner' already");
  CHECK_FAILS(rw.addOutput(x, "y0"), "'y0' already");
  CHECK_FAILS(rw.dropOutput(2), "no output 2");
  CHECK(rw.steps() == 5);
}

TEST_CASE("a constant becomes an input with a default, and a constant again") {
  NNModule module;
  Builder b(module);
  const NodeRef w = b.constant(tensor("f32[1]", {3}), "w");
  b.output(b.input("x", type("f32[1]")) * w, "y");
  Rewriter rw(module);
  rw.makeInput(w);
  const TensorData two = tensor("f32[1]", {2});
  CHECK(elementsToString(evaluate(module, {{"x", two}})[0]) == "[6]");
  CHECK(elementsToString(evaluate(module, {{"x", two}, {"w", two}})[0]) == "[4]");
  rw.dropInput(w);
  CHECK(valueNames(module.inputs()) == Names{"x"});
  CHECK(nn::getConstant(w));
}

}  // namespace
}  // namespace nom::test
