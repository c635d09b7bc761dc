#include "nomnigraph/Transformations/Verify.h"

#include "nomnigraph/Transformations/Check.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using Outcome = rules::Verdict::Outcome;

transforms::Verification verified(const NNModule& before, std::string_view text) {
  const transforms::OptimizeOptions options{.rules = rules::parseRules(text)};
  NNModule after = before.copy();
  transforms::optimize(after, options);
  return transforms::verify(before, after, options);
}

constexpr const char* kCareless =
    "rule fine: Neg(Neg(x)) => x\nrule careless: Relu(Abs(x)) => Relu(x)\nrule last: Sum(x) => x";

TEST_CASE("verification finds the first rewrite at fault among many") {
  const NNModule module = moduleOf("x f32[N,8]", "Sum(Relu(Abs(-(-Sin(-(-x))))))");
  CHECK_FAILS(verified(module, kCareless),
              "'careless' changes the model's results at Relu, in rewrite 3 of 4");
  CHECK(verified(module, "rule careful: Relu(Abs(x)) => Abs(x)").wholeRuns == 2);
}

TEST_CASE("a rule that is right at one size only is caught at the other") {
  CHECK_FAILS(verified(moduleOf("x f32[N]", "ReduceMean(x)"),
                       "approx rule half: ReduceMean(x) => ReduceSum(x) / 2"),
              "x f32[5]");
}

TEST_CASE("around an operator that cannot be run, each rewrite is checked or listed") {
  const NNModule module =
      moduleOf("x f32[N,8]; w f32[N,8]", "acme::Odd(Relu(Abs(x))), Exp(acme::Even(w))");
  CHECK_FAILS(verified(module, kCareless), "'careless' changes the result at Relu");
  const auto result = verified(
      module, "rule careful: Relu(y @ Abs(_)) => y\nrule blind: Exp(acme::Even(x)) => Exp(x)");
  CHECK(result.wholeRuns == 0);
  CHECK_HAS(result.whyNotWhole, "acme::Odd cannot be run");
  CHECK(result.verifiedSteps == 1);
  CHECK(result.unverified == Names{"1 rewrite by 'blind': the operator acme::Even cannot be run"});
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
  CHECK_FAILS(verified(module, kCareless), "'careless' changes the result");
}

TEST_CASE("made-up indices stay inside their table, and use all of it") {
  const NNModule module =
      moduleOf("table f32[7,2]; ids i64[500]", "Gather(table, Reshape(ids, [-1, 5]))");
  const std::vector<std::int64_t> ids = transforms::sampleInputs(module).at("ids").toInts();
  CHECK(std::set(ids.begin(), ids.end()) == std::set<std::int64_t>{0, 1, 2, 3, 4, 5, 6});
}

rules::Verdict checked(std::string_view statement) {
  return rules::check(rules::parseRules(statement)).back();
}

TEST_CASE("every built-in rule passes its check") {
  for (const rules::RuleSet* set : transforms::builtInRuleSets()) {
    for (const rules::Verdict& verdict : rules::check(*set)) {
      INFO(verdict.statement.name, ": ", verdict.detail);
      CHECK(verdict.outcome == Outcome::Passed);
    }
  }
}

TEST_CASE("right statements pass their check") {
  for (const char* statement : {
           "approx rule r: 0.5 * x * (1 + Erf(x / ~1.41421356)) => Gelu(x)",
           "approx rule r: MatMul(x, w) + b => Gemm(x, w, b) if rank(x) == 2 and rank(w) == 2 and "
           "rank(b) == 1 and is_const(w)",
           "approx rule r: ReduceMax(-x, axes=a) => -ReduceMin(x, axes=a) if is_float(x)",
           "rule r: Concat(a, b, axis=k) => x where (a, b) @ Split(x, axis=k, ...)",
           "op a::Rms(x, eps=1e-5) = x / Sqrt(ReduceMean(x * x, axes=[-1]) + eps)",
       }) {
    const rules::Verdict verdict = checked(statement);
    INFO(std::string(statement), ": ", verdict.detail);
    CHECK(verdict.outcome == Outcome::Passed);
  }
}

TEST_CASE("a wrong rule gets a small counter-example") {
  CHECK(checked("rule r: x + 0 => x").detail ==
        "x = f32[1] [-0]\nbefore: f32[1] [0]\nafter:  f32[1] [-0]");
  for (const char* statement : {
           "rule r: x - x + y => y",
           "rule r: x * 3 * 5 => x * 15",
           "approx rule r: x - y => y - x",
           "approx rule r: x / y * y => x",
           "approx rule r: Log(Softmax(x, axis=a)) => LogSoftmax(x)",
           "approx rule r: x / Sqrt(x * x + 1e-5) => x / Sqrt(x * x + 1e-6)",
           "rule r: Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=compose(q, p))",
           "rule r: Cast(Cast(x, ...), to=t) => Cast(x, to=t)",
           "approx rule r: Pow(x, n) => x * x if value(n) >= 2",
       }) {
    INFO(std::string(statement));
    CHECK(checked(statement).outcome == Outcome::Failed);
  }
}

TEST_CASE("what cannot be tested is never passed") {
  CHECK_HAS(checked("rule r: x * x => acme::Square(x)").detail, "acme::Square cannot be run");
  CHECK_HAS(checked("rule r: Neg(x) => x if rank(x) == 40").detail, "its guard did not hold");
  for (const char* statement :
       {"rule r: acme::Square(x) => x * x", "grad g: z = acme::Exp(x) given dz => x: dz * z"}) {
    CHECK(checked(statement).outcome == Outcome::Untested);
  }
}

}  // namespace
}  // namespace nom::test
