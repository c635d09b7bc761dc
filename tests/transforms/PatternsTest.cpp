#include "nomnigraph/Transformations/Patterns.h"

#include "nomnigraph/Transformations/Explain.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using namespace rules;

std::string rewritten(const Rule& rule, std::string_view outputs) {
  NNModule module = moduleOf("x f32[2,3]", outputs);
  RuleSet set;
  set.add(rule);
  rewrite(module, set);
  return show(module);
}

TEST_CASE("a rule in C++ reads like its text, and does the same") {
  const Pattern x = var("x"), y = var("y"), a = var("a");
  const Op Softmax("Softmax"), Log("Log"), Gelu("Gelu"), Relu("Relu");
  const Rule rule = Rule("r", Log(Softmax(x * about(0.5) * 2, attr("axis", a))))
                        .approx()
                        .to(Op("LogSoftmax")(x, attr("axis", a)));
  RuleSet set;
  set.add(rule);
  CHECK(set.rules()[0].source ==
        "approx rule r: Log(Softmax((x * ~0.5) * 2, axis=a)) => LogSoftmax(x, axis=a)");
  CHECK(rewritten(rule, "Log(Softmax(0.50001 * (2 * x), axis=0))") == "LogSoftmax(x, axis=0)");
  CHECK(rewritten(Rule("r", -y.is(Gelu(any(), attr("approximate", "tanh")) | Relu(any()))).to(y),
                  R"(-Gelu(x, approximate="tanh"), -Gelu(x))") ==
        R"(Gelu(x, approximate="tanh"), Neg(Gelu(x)))");
  CHECK_FAILS(set.add(Rule("typo", Op("Sigmod")(x)).to(x)),
              "the rule 'typo': there is no operator 'Sigmod'; did you mean 'Sigmoid'");
}

TEST_CASE("lambdas guard a rule and build its result, and may decline") {
  const Pattern parts = rest("parts"), axis = var("axis");
  const Rule rule = Rule("r", Op("Concat")(parts, attr("axis", axis)))
                        .when([=](const Match& m) { return m.values(parts).size() == 2; })
                        .to([=](const Match& m, Builder& b) -> std::vector<NodeRef> {
                          const Val tiled = b.op("Tile", {m.values(parts)[0], b.ints({2, 1})});
                          if (m.attribute(axis) != AttributeValue(0)) return {};
                          return {tiled};
                        });
  CHECK(rewritten(rule, "Concat(x, x, axis=0), Concat(x, x, axis=1), Concat(x, x, x, axis=0)") ==
        "Tile(x, [2, 1]), Concat(x, x, axis=1), Concat(x, x, x, axis=0)");
  const auto asksForStranger = [](const Match& m) { return bool(m[var("stranger")]); };
  CHECK_FAILS(rewritten(Rule("r", -var("x")).when(asksForStranger).to(var("x")), "-x"),
              "`stranger` is not a value that this match names");
}

/// The closest miss, in one line.
std::string nearest(std::string_view rule, std::string_view outputs, int opset = 20) {
  NNModule module = moduleOf("x f32[2,3]; z f32[3]", outputs, opset);
  const std::string before = show(module);
  const std::vector<NearMiss> misses = explain(module, parseRules(rule), "r");
  CHECK(show(module) == before);
  if (misses.empty()) return "nothing";
  const NearMiss::Place& place = misses[0].places[0];
  return misses[0].cause + ": " + misses[0].wanted + "; " + place.found +
         (place.also.empty() ? "" : "; " + place.also);
}

TEST_CASE("an explanation names the one thing that differs") {
  const char* gelu = "approx rule r: 0.5 * x * (1 + Erf(x / ~1.41421356)) => Gelu(x)";
  CHECK(nearest(gelu, "z * 2, x * (Erf(x / 1.75) + 1) * 0.5") ==
        "constant: the constant ~1.41421356; the constant 1.75");
  CHECK(nearest(gelu, "x * (Tanh(x / 1.414213) + 1) * 0.5") == "operator: Erf; Tanh");
  CHECK(nearest(gelu, "x * (Erf(z / 1.414213) + 1) * 0.5") ==
        "value: `x` to be one value; the input 'x' and the input 'z'");
  CHECK_HAS(nearest(gelu, "x * (Erf(x / 1.414213) + 1) * 0.5", 17),
            "opset: a result that can take the match's place; a match, but Gelu needs opset 20");
  CHECK_HAS(nearest(gelu, "x * (Erf(x / 1.75) + 3) * 0.5"),
            "wanted the constant ~1.41421356; found the constant 1.75");
  CHECK(nearest(gelu, "Sin(x)") == "nothing");
  CHECK(nearest("rule r: x * (1 / Sqrt(Abs(x))) => x",
                "x * (1 / z), x * Reciprocal(Sqrt(Abs(x)))") == "operator: Div; Reciprocal");

  CHECK(nearest("rule r: Log(Softmax(x)) => x", "Log(Cast(Softmax(x), to=1))") ==
        "operator: Softmax; Cast, which stands between the Softmax and its user");
  CHECK(nearest("rule r: Log(Softmax(x)) => x", "Log(Softmax(x, axis=0))") ==
        "attribute: Softmax with the default 'axis', as the pattern leaves it out; axis=0");
  CHECK(nearest("rule r: x + b => x if rank(b) == 1 and dim(x, 0) > 4", "z + z") ==
        "guard: `dim(x, 0) > 4`; that dim(x, 0) is 3");
  CHECK_HAS(nearest("rule r: z + (x - x) => z", "z + (x - x)"), "shape: ");
  CHECK_HAS(nearest("rule r: x + a, x - b => acme::Both(x, a, b)", "x - Tanh(x + z)"), "cycle: ");
  CHECK_HAS(nearest("rule r: Neg(Neg(x)) => x", "Tanh(-(-x))"), "none: ");
}

TEST_CASE("misses of one kind are one group, and the closest group is first") {
  NNModule module = moduleOf("x f32[2]", "Exp(Abs(Sin(x))), Exp(Tanh(x * 3)), Exp(Tanh(x * 4))");
  const std::vector<NearMiss> misses =
      explain(module, parseRules("rule r: Exp(Tanh(x * 2)) => x"), "r");
  REQUIRE(!misses.empty());
  CHECK(misses[0].cause == "constant");
  CHECK(misses[0].places.size() == 2);
  CHECK(nn::describe(misses[0].places[1].root) == "Exp (result 'y2')");
  CHECK_FAILS(explain(module, parseRules("rule swish: Neg(x) => x"), "swich"),
              "did you mean 'swish'");
}

}  // namespace
}  // namespace nom::test
