#include "nomnigraph/Transformations/Verify.h"

#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

transforms::Verification verified(const NNModule& before, std::string_view text,
                                  transforms::Unchecked unchecked = {}, const Feeds& data = {}) {
  const transforms::OptimizeOptions options{.rules = rules::parseRules(text)};
  NNModule after = before.copy();
  transforms::optimize(after, options);
  return transforms::verify(before, after, transforms::optimizePipeline(options), data, unchecked);
}

constexpr const char* kCareless =
    "rule fine: Neg(Neg(x)) => x\nrule careless: Relu(Abs(x)) => Relu(x)\nrule last: Sum(x) => x";

TEST_CASE("verification finds the first rewrite at fault among many") {
  const NNModule module = moduleOf("x f32[N,8]", "Sum(Relu(Abs(-(-Sin(-(-x))))))");
  CHECK_FAILS(verified(module, kCareless),
              "'careless' changes the model's results at Relu, in rewrite 3 of 4");
  CHECK(verified(module, "rule careful: Relu(Abs(x)) => Abs(x)").wholeRuns == 3);
}

TEST_CASE("a rule that is right at one size only is caught at the other") {
  CHECK_FAILS(verified(moduleOf("x f32[N]", "ReduceMean(x)"),
                       "approx rule half: ReduceMean(x) => ReduceSum(x) / 2"),
              "x f32[5]");
}

TEST_CASE("around an operator that cannot be run, each rewrite is checked or listed") {
  const NNModule module =
      moduleOf("x f32[N,8]; w f32[N,8]", "acme::Odd(Relu(Abs(x))), Exp(acme::Even(w))");
  CHECK_FAILS(verified(module, kCareless), "'careless' changes the model's results at Relu");
  const char* text =
      "rule careful: Relu(y @ Abs(_)) => y\nrule blind: Exp(acme::Even(x)) => Exp(x)";
  CHECK_FAILS(verified(module, text), "not every rewrite could be checked");
  const auto result = verified(module, text, transforms::Unchecked::Allow);
  CHECK(result.wholeRuns == 0);
  CHECK_HAS(result.whyNotWhole, "acme::Odd cannot be run");
  CHECK(result.verifiedSteps == 1);
  CHECK(result.unverified ==
        Names{"1 rewrite by 'blind' at Exp (result 'y1'): the operator acme::Even cannot be run; "
              "an `op` statement would give it a meaning"});
}

TEST_CASE("a rewrite after an operator that cannot be run is tested on made-up results") {
  const NNModule module = moduleOf("x f32[N,8]", "Relu(Abs(acme::Odd(x)))");
  CHECK_FAILS(verified(module, kCareless), "'careless' changes");
  CHECK(verified(module, "rule careful: Relu(y @ Abs(_)) => y").verifiedSteps == 1);
}

TEST_CASE("verification finds sizes that fit together") {
  const char* careless = "approx rule careless: Softmax(x) => Sigmoid(x)";
  for (const auto& [inputs, outputs] : {
           std::pair{"x f32[B,S]; past f32[B,P]; mask f32[B,T]",
                     "Softmax(Concat(past, x, axis=1) + mask)"},
           {"x f32[B,S]; past f32[B,P]; mask f32[B,T]",
            "Softmax(Concat(Concat(past, x, axis=1), mask, axis=0))"},
           {"x f32[N,K]; w f32[77,4]", "Softmax(MatMul(x, w))"},
           {"x f32[N,1,H,W]", "Softmax(SpaceToDepth(SpaceToDepth(x, blocksize=4), blocksize=2))"},
       }) {
    INFO(std::string(outputs));
    CHECK_FAILS(verified(moduleOf(inputs, outputs), careless), "'careless' changes");
    CHECK(verified(moduleOf(inputs, outputs), "").wholeRuns >= 2);
  }
}

TEST_CASE("verification reaches large, small, exact and infinite values") {
  for (const auto& [inputs, outputs, rule] : {
           std::tuple{"x f32[8]", "Clip(x * 0.01, 0, 6)",
                      "rule r: Clip(x, min=0, max=6) => Relu(x)"},
           {"x f32[8]", "Min(x, 1e9)", "approx rule r: Min(x, c) => x if is_const(c)"},
           {"x f32[8]", "x / Sqrt(x * x + 1e-7)", "approx rule r: x / Sqrt(x * x + _) => Sign(x)"},
           {"x f32[8]", "Less(x, 100)", "rule r: Less(x, c) => LessOrEqual(x, c)"},
           {"x i64[8]", "x * x", "rule r: x * x => x"},
           {"x f32[2]", "x + [0, -inf]", "approx rule r: x + m => x if is_const(m)"},
           {"x f32[8]", "ArgMax(Tanh(x * 1e-3) * 0)", "approx rule r: Tanh(x) => Exp(x)"},
       }) {
    INFO(std::string(rule));
    CHECK_FAILS(verified(moduleOf(inputs, outputs), rule), "'r' changes");
  }
}

TEST_CASE("verification forgives what rounding and overflow do to the original") {
  for (const auto& [outputs, rule] : {
           std::pair{"Log(Softmax(x))", "approx rule r: Log(Softmax(x)) => LogSoftmax(x)"},
           {"Sin(x * 3 * 5)", "approx rule r: Sin(x * 3 * 5) => Sin(x * 15)"},
           {"Clip(Sigmoid(x), 0, 6)", "rule r: Clip(x, min=0, max=6) => Relu(x)"},
       }) {
    INFO(std::string(rule));
    CHECK(verified(moduleOf("x f32[N,64]", outputs), rule).verifiedSteps == 1);
  }
}

TEST_CASE(
    "a model that magnifies its roundings is checked rewrite by rewrite, and not as a whole") {
  const NNModule module =
      moduleOf("x f32[N,64]", "Sin(Exp(x * 3 * 0.7 + 14)) * Cast(Greater(x, 1), to=float32) + x");
  const auto result = verified(module, "approx rule r: x * 3 * 0.7 => x * 2.1");
  CHECK(result.verifiedSteps == 1);
  CHECK(result.wholeRuns < 3);
  CHECK_FAILS(verified(module, "approx rule r: x * 3 * 0.7 => x * 2.2"), "'r' changes");
}

TEST_CASE("with data, a rule has to be right for that data, and the model has to run on it") {
  const NNModule module = moduleOf("x f32[N]", "Gather(Abs(x), 1)");
  const auto on = [&](const TensorData& x) {
    return verified(module, "rule r: Abs(x) => x", {}, {{"x", x}});
  };
  CHECK(on(tensor("f32[2]", {1, 2})).wholeRuns == 1);
  CHECK_FAILS(on(tensor("f32[2]", {1, -2})), "element 1 is -2, not 2");
  CHECK_FAILS(on(tensor("f32[1]", {1})), "does not run on the data");
}

TEST_CASE("a wrong rewrite in a branch that no run takes is found all the same") {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", type("f32[8]"));
  const NodeRef branch =
      b.begin(operatorNamed("If"),
              std::vector<NodeRef>{b.op("Greater", {b.op("ReduceSum", {x}), x.number(1e6)})});
  Builder rare = b.addBlock(branch, "then_branch"), usual = b.addBlock(branch, "else_branch");
  rare.output(rare.op("Relu", {rare.op("Abs", {x})}));
  usual.output(usual.op("Tanh", {x}));
  b.output(b.finish(branch, 1)[0], "y");
  CHECK_FAILS(verified(module, kCareless), "'careless' changes the model's results");
}

TEST_CASE("made-up indices stay inside their table, and use all of it") {
  const NNModule module =
      moduleOf("table f32[7,2]; ids i64[500]", "Gather(table, Reshape(ids, [-1, 5]))");
  const std::vector<std::int64_t> ids = transforms::sampleInputs(module).at("ids").toInts();
  CHECK(std::set(ids.begin(), ids.end()) == std::set<std::int64_t>{0, 1, 2, 3, 4, 5, 6});
}

}  // namespace
}  // namespace nom::test
