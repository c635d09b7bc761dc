// `**a`, `$f`, `pattern`, `let`, names on one side of a `|`, and lists.
#include "Rewritten.h"
#include "nomnigraph/Transformations/Check.h"
#include "nomnigraph/Transformations/Explain.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace nom::test {
namespace {

std::string shownAfter(std::string_view text, std::string_view outputs,
                       std::string_view inputs = "x f32[2,3]; z f32[2,3]") {
  repr::NNModule module = moduleOf(inputs, outputs);
  rules::rewrite(module, rules::parseRules(text));
  checkWellFormed(module);
  return show(module);
}

TEST_CASE("**a passes the other attributes on, and what is written overrides it") {
  const char* image = "x f32[1,2,6]; w f32[3,2,2]";
  CHECK(shownAfter("approx rule r: Conv(-x, w, **a) => -Conv(x, w, **a)",
                   "Conv(-x, w, strides=[2], pads=[1, 0])",
                   image) == "Neg(Conv(x, w, strides=[2], pads=[1, 0]))");
  CHECK(shownAfter("rule r: Elu(-x, **a) => Elu(x, alpha=3.0, **a)", "Elu(-x, alpha=2.0)") ==
        "Elu(x, alpha=3)");
  // Axes are an operand, which a rule writes as an attribute.
  CHECK(shownAfter("rule r: ReduceMax(-x, **a) => -ReduceMin(x, **a)",
                   "ReduceMax(-x, axes=[1], keepdims=0)") == "Neg(ReduceMin(x, [1], keepdims=0))");
  // The kernel's shape only repeats that of the weights.
  CHECK(shownAfter("rule r: Conv(-x, w, pads=_, **a) => Conv(x, Pad(w, pads=[0, 0, 1, 0, 0, 0]), "
                   "pads=[1, 0], **a)",
                   "Conv(-x, w, kernel_shape=[2])",
                   image) == "Conv(x, Pad(w, [0, 0, 1, 0, 0, 0]), pads=[1, 0])");
}

TEST_CASE("**a carries a default to another operator, and never drops an attribute") {
  CHECK_HAS(shownAfter("rule r: LeakyRelu(x, **a) => Elu(x, **a)", "LeakyRelu(x)"),
            "Elu(x, alpha=0.01");
  CHECK(shownAfter("rule r: Elu(x, **a) => Relu(x, **a)", "Elu(x, alpha=2.0), Elu(z)") ==
        "Elu(x, alpha=2), Relu(z)");
}

TEST_CASE("**a and $f stand for the same in each place") {
  const char* rule =
      "rule r: Concat($f(x, **a), $f(y, **a), axis=k) => $f(Concat(x, y, axis=k), **a) if "
      "is_pointwise($f)";
  CHECK(shownAfter(rule, "Concat(Elu(x, alpha=1.0), Elu(z), axis=0)") ==
        "Elu(Concat(x, z, axis=0), alpha=1)");
  CHECK(shownAfter(rule, "Concat(Clip(x, 0, 6), Clip(z, 0, 6), axis=0)") ==
        "Clip(Concat(x, z, axis=0), 0, 6)");
  for (const char* other :
       {"Concat(Elu(x, alpha=2), Elu(z), axis=0)", "Concat(Sin(x), Cos(z), axis=0)",
        "Concat(Clip(x, 0, 6), Clip(z, 0), axis=0)", "Concat(Softmax(x), Softmax(z), axis=0)"})
    CHECK(shownAfter(rule, other) == other);
  CHECK(shownAfter(R"(rule r: $f(-x, axes=a) => $f(x, axes=a) if name($f) == "ReduceL1")",
                   "ReduceL1(-x, [0]), ReduceSum(-x, [0]), Sin(-x)") ==
        "ReduceL1(x, [0]), ReduceSum(Neg(x), [0]), Sin(Neg(x))");
}

TEST_CASE("a pattern's parameter is one value, and its other names are its own in each place") {
  const char* text =
      "pattern square(v) = v * v | Pow(v, 2)\npattern shifted(v) = v + c\n"
      "rule a: square(Sin(x)) => Abs(x)\nrule b: shifted(shifted(x)) => x\nrule c: Exp(square(_)) "
      "=> Exp(1) if opset() < 0";
  CHECK(shownAfter(text, "Pow(Sin(x), 2), s * s, Sin(x) * Sin(z), x + 1 + 2 let s = Sin(z)") ==
        "Abs(x), Abs(z), Mul(Sin(x), Sin(z)), Identity(x)");
  rules::RuleSet set = rules::parseRules("pattern to_float(v) = Cast(v, to=float32)");
  set.parse("rule r: to_float(to_float(x)) => Cast(x, to=float32)");
  CHECK(set.rules().size() == 1);
}

TEST_CASE("let builds a value once, and names what a guard or an attribute computes") {
  CHECK(sequenceOf(afterOwnRules("approx rule r: Pow(x, 4) => m * m let m = x * x", "x f32[3]",
                                 "Pow(x, 4)")) == "Mul Mul");
  CHECK(shownAfter("rule r: Flatten(x, axis=0) => Reshape(x, [1, n]) let n = size(x) if n < 7",
                   "Flatten(x, axis=0)") == "Reshape(x, [1, 6])");
  // These words were names before they were keywords.
  CHECK(shownAfter("rule pattern: let * like + default => like", "x * z + z")
            .starts_with("Identity("));
}

TEST_CASE("a name on one side of a bar is asked for with has, default and when") {
  const char* rule =
      "rule r: Relu(x * c | x) => Clip(x * default(c, 3), 0, when(c, 6)) if not has(c) or value(c) "
      "> 0";
  CHECK(shownAfter(rule, "Relu(x * 2), Relu(z)") == "Clip(Mul(x, 2), 0, 6), Clip(Mul(z, 3), 0)");
}

TEST_CASE("lists are computed element by element") {
  CHECK(shownAfter(
            "rule r: Pad(Pad(x, pads=p), pads=q) => Pad(x, pads=p + q) if p >= 0 and q >= 0",
            "Pad(Pad(x, [1, 0, 2, 0]), [0, 1, 1, 0]), Pad(Pad(z, [1, 0, -1, 0]), [0, 0, 1, 0])") ==
        "Pad(x, [1, 1, 3, 0]), Pad(Pad(z, [1, 0, -1, 0]), [0, 0, 1, 0])");
  CHECK(shownAfter(
            "rule r: Abs(x) => Expand(x, join(range(1, 2), at(shape(x), [0, -1]))) if rank(x) == 3",
            "Abs(x)", "x f32[1,1,3]") == "Expand(x, [1, 1, 3])");
}

TEST_CASE("mistakes in the open forms are named") {
  for (const auto& [text, message] : std::vector<std::pair<const char*, const char*>>{
           {"rule r: Elu(x, **a) => Elu(x, **b)", "'b' is not named in the pattern"},
           {"rule r: Elu(x, **a) => x + a", "'a' is the other attributes"},
           {"rule r: Elu(x, **a, ...) => x", "either '...' or one name"},
           {"rule r: x ** 2 => x", "write a power as Pow"},
           {"rule r: Neg($f) => x", "needs its operands"},
           {"rule r: $f(x) => $g(x)", "'$g' is not named"},
           {"rule r: $f(x) => x if is_pointwise(x)", "takes an operator of the pattern"},
           {"grad g: y = $f(x) given dy => x: dy", "names its operators"},
           {"pattern p(v) = Neg(v)\nrule r: p(x, y) => x", "is used as p(v)"},
           {"pattern p(v) = Neg(v)\nrule r: Abs(x) => p(x)", "belongs in a pattern"},
           {"pattern p(v) = p(Neg(v))", "there is no operator 'p'"},
           {"pattern p(v, w) = Neg(v)", "'w' is never used"},
           {"pattern Relu(v) = Neg(v)", "is the name of an operator"},
           {"pattern p(v) = v * v * v * v\nrule r: p(p(p(p(p(p(x)))))) => x", "over 1000 parts"},
           {"rule r: Neg(x) => x let m = Abs(x)", "'m' is never used"},
           {"rule r: Neg(x) => x let x = Abs(x)", "names something else already"},
           {"rule r: Neg(x * c | x) => c", "ask with has(c)"},
       }) {
    INFO(std::string(text));
    CHECK_FAILS(rules::parseRules(text), message);
  }
}

TEST_CASE("the open forms are explained and checked") {
  repr::NNModule module = moduleOf("x f32[2]; z f32[2]", "Elu(x, alpha=2.0) + Elu(z)");
  const auto misses =
      rules::explain(module, rules::parseRules("rule r: $f(x, **a) + $f(y, **a) => x"), "r");
  CHECK_HAS(misses.at(0).places.at(0).found, "another 'alpha'");
  using enum rules::Verdict::Outcome;
  for (const auto& [text, outcome] : {
           std::pair{"rule r: $f(Transpose(x, perm=p), **a) => Transpose($f(x, **a), perm=p) if "
                     "is_pointwise($f)",
                     Passed},
           {"rule r: $f(Transpose(x, perm=p), **a) => Transpose($f(x, **a), perm=p)", Failed},
           {"approx rule r: ReduceSum(x, **a) + ReduceSum(y, **a) => ReduceSum(x + y, **a) if "
            "shape(x) == shape(y)",
            Passed},
           {"approx rule r: Elu(x, **a) => Celu(x, **a)", Failed},
           {"pattern square(v) = v * v | Pow(v, 2)\napprox rule r: Sqrt(square(-x)) => Abs(x) if "
            "is_float(x)",
            Passed},
           {"pattern square(v) = v * v | Pow(v, 2)\napprox rule r: Sqrt(square(-x)) => x", Failed},
       }) {
    INFO(std::string(text));
    CHECK(rules::check(rules::parseRules(text), 300).back().outcome == outcome);
  }
}

TEST_CASE("the open forms have a spelling in C++") {
  using namespace rules;
  const Pattern x = var("x"), a = otherAttributes("a"), inner = once(Op("Sin")(x)),
                size = once(Op("Abs")(x));
  const Op f("$f");
  RuleSet set;
  set.add(Rule("twice", inner * inner).to(size * size));
  set.add(Rule("sink", f(-x, a))
              .when([=](const Match& m) {
                return m[f].name == "Elu" && m.attributes(a).size() == 1 && m.has(x);
              })
              .to(f(x, a)));
  set.add(Rule("by_meaning", like(Op("Sigmoid")(x))).approx().to(Op("Sigmoid")(x)));
  repr::NNModule module =
      moduleOf("x f32[2]", "s * s, Elu(-x, alpha=2.0), Tanh(x / 2) * 0.5 + 0.5 let s = Sin(x)");
  rewrite(module, set);
  CHECK(sequenceOf(module) == "Abs Mul Elu Sigmoid");
}

}  // namespace
}  // namespace nom::test
