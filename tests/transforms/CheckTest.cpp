#include "nomnigraph/Transformations/Check.h"

#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

// A sanitizer makes each case some thirty times slower.
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kCasesOfRightRules = 100;
#else
constexpr std::size_t kCasesOfRightRules = 3000;
#endif

rules::Verdict checked(std::string_view statement, std::size_t cases = 3000) {
  return rules::check(rules::parseRules(statement), cases).back();
}

TEST_CASE("every built-in rule passes its check") {
  for (const rules::RuleSet* set : transforms::builtInRuleSets()) {
    for (const rules::Verdict& verdict : rules::check(*set, kCasesOfRightRules)) {
      INFO(verdict.statement.name, ": ", verdict.detail);
      // Chance rarely fits its operands together, and TransformersTest.cpp has its cases.
      // Nor does a check mix the types of a Pow, as TargetsTest.cpp does.
      const bool mayBeUntested = verdict.statement.name == "rotate_half_by_token" ||
                                 verdict.statement.name.ends_with("_power") ||
                                 kCasesOfRightRules < 3000;
      CHECK(verdict.outcome != rules::Verdict::Outcome::Failed);
      CHECK((mayBeUntested || verdict.outcome == rules::Verdict::Outcome::Passed));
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
           "approx rule r: Log(Softmax(x, axis=a)) => LogSoftmax(x, axis=a)",
           "approx rule r: Exp(a) * Exp(b) => Exp(a + b)",
           "approx rule r: Conv(Neg(x), w, strides=s, pads=p, dilations=d, group=g) => Neg(Conv(x, "
           "w, strides=s, pads=p, dilations=d, group=g))",
           "approx rule r: ReduceMean(x * x, axes=[-1]) - ReduceMean(x, axes=[-1]) * ReduceMean(x, "
           "axes=[-1]) => ReduceMean((x - ReduceMean(x, axes=[-1])) * (x - ReduceMean(x, "
           "axes=[-1])), axes=[-1]) if is_float(x)",
           "rule r: Abs(Pad(x, pads=p, mode=m)) => Pad(Abs(x), pads=p, mode=m)",
           "rule r: Pad(Pad(x, pads=[s, e]), pads=[t, f]) => Pad(x, pads=[s + t, e + f]) if s >= 0 "
           "and e >= 0 and t >= 0 and f >= 0",
           "rule r: Relu(Reshape(x, s)) => Reshape(Relu(x), s)",
           "rule r: GreaterOrEqual(x, 100) => Greater(x, 99) if dtype(x) == int32",
           "approx rule r: x + y - y => x if shape(x) == shape(y)",
           "grad r: y = Clip(x, min=-100, max=100) given dy => x: Where(Less(Abs(x), 100), dy, 0)",
           "op a::Rms(x, eps=1e-5) = x / Sqrt(ReduceMean(x * x, axes=[-1]) + eps)",
       }) {
    const rules::Verdict verdict = checked(statement, kCasesOfRightRules);
    INFO(std::string(statement), ": ", verdict.detail);
    CHECK(verdict.outcome == rules::Verdict::Outcome::Passed);
  }
}

TEST_CASE("a wrong rule gets a small counter-example") {
  CHECK(checked("rule r: x + 0 => x").detail == "x = f32[] -0\nbefore: f32[] 0\nafter:  f32[] -0");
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
    CHECK(checked(statement).outcome == rules::Verdict::Outcome::Failed);
  }
}

TEST_CASE("cases are drawn from the statement's own numbers, attributes and lists") {
  for (const char* statement : {
           "rule r: Less(x, 7) => LessOrEqual(x, 7)",
           "approx rule r: Relu(MaxPool(x, kernel_shape=k, ...)) => MaxPool(Relu(x), "
           "kernel_shape=k)",
           "rule r: Cast(Cast(x, to=float64), to=int64) => x if dtype(x) == int64",
           "rule r: Clip(x, min=0, max=6) => Relu(x)",
           "approx rule r: Softplus(x) => Log(1 + Exp(x))",
           "rule r: Round(x) => Floor(x + 0.5)",
           "rule r: Tile(x, r) => x",
           "approx rule r: Conv(Pad(x, pads=[0,0,s,0,0,e], mode=_), w) => Conv(x, w, pads=[s,e])",
           "approx rule r: Conv(x, w, strides=s, pads=p, dilations=_) => Conv(x, w, strides=s, "
           "pads=p)",
           "rule r: DepthToSpace(x, blocksize=b, mode=_) => DepthToSpace(x, blocksize=b)",
           "approx rule r: Resize(x, scales=s, ...) => Resize(x, scales=s)",
           "rule r: Greater(x + 1, y + 1) => Greater(x, y) if dtype(x) == int32",
           "rule r: Slice(Slice(x, starts=[s], ends=[e], axes=[a]), starts=[t], ends=[f], "
           "axes=[a]) => Slice(x, starts=[s + t], ends=[s + f], axes=[a]) if s >= 0 and t >= 0 and "
           "f >= 0 and e >= 0",
           "grad r: y = Min(x, 1000) given dy => x: dy",
           "approx rule r: ConvTranspose(Neg(x), w, ...) => Neg(ConvTranspose(x, w))",
           "rule r: Slice(x, starts=[0], ends=[500], axes=[a]) => x",
           "rule r: Pad(Pad(x, pads=[a, b]), pads=[c, d]) => Pad(x, pads=[a + c, b + d])",
           "rule r: Reshape(Reshape(x, _), target) => Reshape(x, target)",
       }) {
    INFO(std::string(statement));
    CHECK(checked(statement).outcome == rules::Verdict::Outcome::Failed);
  }
}

TEST_CASE("what cannot be tested is never passed") {
  CHECK_HAS(checked("rule r: x * x => acme::Square(x)").detail, "acme::Square cannot be run");
  CHECK_HAS(checked("rule r: Neg(x) => x if rank(x) == 40").detail, "its guard did not hold");
  for (const char* statement :
       {"rule r: acme::Square(x) => x * x", "grad g: z = acme::Exp(x) given dz => x: dz * z"}) {
    CHECK(checked(statement).outcome == rules::Verdict::Outcome::Untested);
  }
}

}  // namespace
}  // namespace nom::test
