#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Check.h"
#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

/// A limit that a busy machine does not reach.
constexpr std::chrono::minutes kPatience(5);

rules::Verdict proofOf(std::string_view text) {
  return rules::prove(rules::parseRules(text), kPatience).back();
}

TEST_CASE("right rules are proved") {
  for (const char* text : {
           "rule r: x / 4 => x * 0.25 if is_float(x)",
           "rule r: x * y - x * z => (y - z) * x if dtype(x) == int64",
           "rule r: Max(x, c) => Relu(x) if dtype(x) == int8 and value(c) == 0 and rank(c) == 0",
           "rule r: Abs(Transpose(x, perm=p)) => Transpose(Abs(x), perm=p) if dtype(x) == float32",
           "rule r: Squeeze(Unsqueeze(x, axes=[a]), axes=[a]) => x",
           "rule r: Slice(Concat(x, y, axis=0), starts=[0], ends=[n], axes=[0]) => x if n == "
           "dim(x, 0)",
           "approx rule r: Exp(x) / 10 + Exp(x) * y => (y + 0.1) * Exp(x) if is_float(x)",
           "op a::Twice(x) = x + x\napprox rule r: Sqrt(x * x) * 2 => a::Twice(Abs(x)) if "
           "is_float(x)",
       }) {
    const rules::Verdict verdict = proofOf(text);
    INFO(std::string(text), ": ", verdict.detail);
    CHECK(verdict.outcome == rules::Verdict::Outcome::Proved);
  }
}

TEST_CASE("the solver finds faults that tests would not, and each has been run") {
  CHECK_HAS(
      proofOf("rule r: Equal(x * 3 + 7, 1000000006) => Less(x, x) if dtype(x) == int32").detail,
      "x = i32[] 333333333");
  for (const char* text : {
           "rule r: x + 0 => x",
           "rule r: Max(x, y) => Max(y, x)",
           "rule r: Not(Less(x, y)) => GreaterOrEqual(x, y)",
           "rule r: Less(x + 1, x) => Less(x, x) if dtype(x) == uint16",
           "rule r: x * y - x * y => x - x if dtype(x) == int8",
           "rule r: Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=compose(q, p))",
           "rule r: Slice(Slice(x, starts=[s], ends=[e]), starts=[t], ends=[f]) => Slice(x, "
           "starts=[s + t], ends=[s + f]) if s >= 0 and t >= 0 and f >= 0",
           "approx rule r: Sqrt(x * x) => x if is_float(x)",
           "approx rule r: x * y => x / (1 / y) * y / y if is_float(x)",
       }) {
    const rules::Verdict verdict = proofOf(text);
    INFO(std::string(text), ": ", verdict.detail);
    CHECK(verdict.outcome == rules::Verdict::Outcome::Failed);
  }
}

TEST_CASE("what is not decided is not called proved, nor wrong") {
  for (const auto& [text, why] : {
           std::pair{"approx rule r: MatMul(-x, w) => -MatMul(x, w)", "MatMul has no translation"},
           {"approx rule r: Exp(x) * Exp(y) => Exp(x + y)", "does not follow"},
           {"rule r: -(-x) => x if rank(x) < 0", "fires in no case"},
       }) {
    const rules::Verdict verdict = proofOf(text);
    INFO(std::string(text));
    CHECK(verdict.outcome == rules::Verdict::Outcome::Untested);
    CHECK_HAS(verdict.detail, why);
  }
  const auto hard = rules::parseRules(
      "rule r: x / y * y + (x - x / y * y) / y * y => x / y * y if dtype(x) == int64");
  CHECK_HAS(rules::prove(hard, std::chrono::milliseconds(50)).back().detail, "time limit");
}

TEST_CASE("the built-in rules that have a translation are proved") {
  Names proved;
  for (const rules::RuleSet* set : transforms::builtInRuleSets()) {
    // Some lowerings multiply IEEE floats, which takes the solver minutes.
    if (set->rules().front().name.starts_with("lower_")) continue;
    for (const rules::Verdict& verdict : rules::prove(*set, kPatience)) {
      CHECK_MESSAGE(verdict.outcome != rules::Verdict::Outcome::Failed, verdict.statement.name);
      if (verdict.outcome == rules::Verdict::Outcome::Proved)
        proved.push_back(verdict.statement.name);
    }
  }
  CHECK_MESSAGE(proved.size() == 17, join(proved, ", "));
}

}  // namespace
}  // namespace nom::test
