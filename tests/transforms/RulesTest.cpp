#include "nomnigraph/Transformations/Rules.h"

#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

std::string rewritten(std::string_view rules, std::string_view inputs, std::string_view outputs,
                      int opset = 20) {
  NNModule module = moduleOf(inputs, outputs, opset);
  rules::rewrite(module, rules::parseRules(rules));
  checkWellFormed(module);
  return show(module);
}

std::string onX(std::string_view rules, std::string_view outputs) {
  return rewritten(rules, "x f32[2,3]; z f32[2,3]", outputs);
}

Names atFault(std::string_view rules, std::string_view outputs) {
  try {
    onX(rules, outputs);
  } catch (const rules::RulesAtFault& error) {
    return error.names();
  }
  return {};
}

TEST_CASE("commutative operators match in either order, and one name is one value") {
  const char* rule = "rule swish: x * Sigmoid(x) => acme::Swish(x)";
  CHECK(onX(rule, "Sigmoid(x) * x, z * Sigmoid(z), z * Sigmoid(x)") ==
        "acme::Swish(x), acme::Swish(z), Mul(z, Sigmoid(x))");
  CHECK(onX("rule r: x - Neg(y) => x + y", "Neg(x) - z") == "Sub(Neg(x), z)");
}

TEST_CASE("a negation that is also returned outlives the rule that skips it") {
  NNModule module;
  Builder b(module);
  const Val negated = -b.input("x", type("f32[4]"));
  b.output(b.op("Tanh", {-negated}));
  b.output(negated);
  CHECK(rules::rewrite(module, rules::parseRules("rule double_neg: Neg(Neg(x)) => x"))
            .fired("double_neg") == 1);
  CHECK(show(module) == "Tanh(x), Neg(x)");
}

TEST_CASE("a number matches exactly, in its constant's type, unless it has a tilde") {
  CHECK(onX("rule r: x * 0.1 => Abs(x)", "x * 0.1, x * 0.100001") == "Abs(x), Mul(x, 0.100001)");
  CHECK(onX("rule r: x * ~0.1 => Abs(x)", "x * 0.100001, x * 0.1001") == "Abs(x), Mul(x, 0.1001)");
  CHECK(onX("rule r: x + -0 => Abs(x)", "x + 0, x + -0") == "Add(x, 0), Abs(x)");
  CHECK(onX("rule r: x * 1 => Abs(x)", "x * [1, 1, 1], x * [1, 1, 2]") ==
        "Abs(x), Mul(x, [1, 1, 2])");
  CHECK(rewritten("rule r: x * 1 => Abs(x)", "x f32[N]", "x * [1, 1, 1]") == "Mul(x, [1, 1, 1])");
}

TEST_CASE("a number in a result takes its neighbour's type, or the rule declines") {
  CHECK(rewritten("rule r: x / 2 => x * 0.5", "x f64[2]; i i32[2]", "x / 2, i / 2") ==
        "Mul(x, 0.5), Div(i, 2)");
  CHECK(onX("rule r: Neg(x) => Reshape(x * Sqrt(4), [2, -1])", "-x") ==
        "Reshape(Mul(x, Sqrt(4)), [2, -1])");
}

TEST_CASE("attributes are tested, captured, or else must have their default") {
  CHECK(
      onX("rule r: LeakyRelu(x) => Abs(x)", "LeakyRelu(x, alpha=0.01), LeakyRelu(x, alpha=0.5)") ==
      "Abs(x), LeakyRelu(x, alpha=0.5)");
  CHECK(onX("rule r: LeakyRelu(x, ...) => Abs(x)", "LeakyRelu(x, alpha=0.5)") == "Abs(x)");
  CHECK(onX("rule r: LeakyRelu(x, alpha=a) => Elu(x * a, alpha=2 * a)",
            "LeakyRelu(x, alpha=0.25)") == "Elu(Mul(x, 0.25), alpha=0.5)");
  CHECK(onX("rule r: Softmax(x, axis=-1) => Abs(x)", "Softmax(x, axis=1), Softmax(x, axis=0)") ==
        "Abs(x), Softmax(x, axis=0)");
  CHECK(onX("rule r: Cast(Cast(x, to=float64), to=t) => Cast(x, to=t)",
            "Cast(Cast(x, to=11), to=6)") == "Cast(x, to=6)");
  CHECK(onX("rule r: Transpose(Transpose(x, perm=p), perm=q) => Transpose(x, perm=compose(p, q))",
            "Transpose(Transpose(x))") == "Transpose(x, perm=[0, 1])");
  CHECK(rewritten("rule r: Conv(x, w) => Conv(w, x)", "x f32[1,1,2]; w f32[1,1,2]",
                  "Conv(x, w, strides=[2])") == "Conv(x, w, strides=[2])");
  CHECK(rewritten("rule r: Conv(x, w) => MatMul(x, Transpose(w, perm=[0, 2, 1]))",
                  "x f32[1,1,2]; w f32[1,1,2]",
                  "Conv(x, w, strides=[1], pads=[0, 0], kernel_shape=[2])") ==
        "MatMul(x, Transpose(w, perm=[0, 2, 1]))");
}

TEST_CASE("a constant operand answers to its name at every opset") {
  for (const int opset : {13, 18}) {
    CHECK(rewritten("rule r: ReduceMax(-x, axes=a) => -ReduceMin(x, axes=a)", "x f32[2,3]",
                    "ReduceMax(-x, [1]), ReduceMax(-x)",
                    opset) == "Neg(ReduceMin(x, [1])), Neg(ReduceMin(x))");
  }
  CHECK(onX("rule r: ReduceMax(x, axes=[-1]) => ReduceMin(x, axes=[-1])",
            "ReduceMax(x, [1]), ReduceMax(x, [0]), ReduceMax(x)") ==
        "ReduceMin(x, [-1]), ReduceMax(x, [0]), ReduceMax(x)");
  CHECK(onX("rule r: ReduceMax(x) => ReduceMin(x)", "ReduceMax(x, [1])") == "ReduceMax(x, [1])");
}

TEST_CASE("only an approx rule regroups a chain") {
  const char* outputs = "(Tanh(x) * 0.5) * (z * x)";
  CHECK(onX("approx rule r: 0.5 * x * Tanh(x) * y => x + y", outputs) == "Add(x, z)");
  CHECK(onX("rule r: 0.5 * x * Tanh(x) * y => x + y", outputs) ==
        "Mul(Mul(Tanh(x), 0.5), Mul(z, x))");
}

TEST_CASE("alternatives, named values, lists of operands and where") {
  CHECK(onX("rule r: Abs(y @ (Relu(_) | Exp(_))) => y", "Abs(Exp(x)), Abs(Sin(x))") ==
        "Exp(x), Abs(Sin(x))");
  CHECK(onX("rule r: Concat(a..., Concat(b..., axis=k), c..., axis=k) => Concat(a..., b..., c..., "
            "axis=k)",
            "Concat(x, Concat(z, -x, axis=-2), z, axis=0), Concat(Concat(x, x, axis=1), axis=0)") ==
        "Concat(x, z, Neg(x), z, axis=-2), Concat(Concat(x, x, axis=1), axis=0)");
  CHECK(onX("rule r: x / root => x * z where root @ Sqrt(z)", "x / Sqrt(z), x / Exp(z)") ==
        "Mul(x, z), Div(x, Exp(z))");

  NNModule module;
  Builder b(module);
  const std::vector<NodeRef> parts =
      b.ops(2, operatorNamed("Split"), std::vector<NodeRef>{b.input("x", type("f32[4]"))});
  b.output(-b.op("Concat", {parts[0], parts[1]}, {{"axis", 0}}));
  b.output(b.op("Concat", {parts[1], parts[0]}, {{"axis", 0}}));
  rules::rewrite(
      module,
      rules::parseRules("rule r: Concat(a, b, axis=k) => x where (a, b) @ Split(x, axis=k, ...)"));
  CHECK(show(module) == "Neg(x), Concat(Split(x).1, Split(x).0, axis=0)");
}

TEST_CASE("several roots are replaced together, unless one needs the other") {
  CHECK(onX("rule r: Sin(x), Cos(x) => acme::SinCos(x)", "Tanh(Cos(x)), Sin(x), Sin(z)") ==
        "Tanh(acme::SinCos(x).1), acme::SinCos(x).0, Sin(z)");
  CHECK(onX("rule r: x + a, x - b => acme::Both(x, a, b)", "x - Tanh(x + z)") ==
        "Sub(x, Tanh(Add(x, z)))");
}

TEST_CASE("a guard must be known to hold, and unknown stays unknown under not") {
  const auto fires = [](const std::string& guard) {
    return rewritten("rule r: x * c => x + c if " + guard, "x f32[N,3]", "x * 1e-5")
        .starts_with("Add");
  };
  CHECK(fires(
      "rank(x) == 2 and dim(x, -1) == 3 and dtype(x) == float32 and is_const(c) and uses(x) == 1"));
  CHECK(fires("value(c) == 1e-5 and value(c) < 1 and not is_const(x) and shape(c) == []"));
  CHECK(fires("dim(x, 0) == 4 or dim(x, 0) + 1 > dim(x, 0)"));
  CHECK_FALSE(fires("dim(x, 0) == 4"));
  CHECK_FALSE(fires("not dim(x, 0) == 4"));
  CHECK_FALSE(fires("not value(x) > 0"));
  CHECK(onX("rule r: a + b => a - b if not is_const(b)", "x + 1") == "Sub(1, x)");
}

TEST_CASE("a result of another shape, or of a newer opset, does not fire") {
  CHECK(rewritten("rule r: x + (z - z) => Abs(x)", "x f32[M]; z f32[N]", "x + (z - z)") ==
        "Add(x, Sub(z, z))");
  CHECK(rewritten("rule r: Relu(x) => Gelu(x)", "x f32[2]", "Relu(x)", 17) == "Relu(x)");
  CHECK(rewritten("op a::G(x) = Gelu(x)\nrule r: Relu(x) => a::G(x)", "x f32[2]", "Relu(x)", 17) ==
        "Relu(x)");
}

TEST_CASE("the first rule wins, also where a later one matches further in") {
  CHECK(onX("rule a: x + x => Sum(x, x)\nrule b: x + x => 2 * x", "x + x") == "Sum(x, x)");
  CHECK(onX("rule whole: Tanh(Neg(x)) => Sin(x)\nrule part: Neg(x) => Abs(x)", "Tanh(-x), -z") ==
        "Sin(x), Abs(z)");
}

TEST_CASE("a rewrite wakes the rules that it makes match further up") {
  CHECK(onX("rule a: Exp(Tanh(Abs(x))) => Cos(x)\nrule b: Neg(x) => Abs(x)", "Exp(Tanh(-x))") ==
        "Cos(x)");
  CHECK(onX("rule a: Sin(x) => Cos(x) where Abs(x)\nrule b: Neg(x) => Abs(x)", "Sin(x), -x") ==
        "Cos(x), Abs(x)");
}

TEST_CASE("rules that never rest are stopped by name") {
  CHECK(atFault("rule idle: Exp(x) => x\nrule there: x + x => 2 * x\nrule back: 2 * x => x + x",
                "Exp(x) + z, z + z") == Names{"there", "back"});
  CHECK(atFault("rule doubles: Sum(xs...) => Sum(xs..., xs...)", "Sum(x, z)") == Names{"doubles"});
}

TEST_CASE("a file from Windows or from a web page reads like a clean one") {
  CHECK(onX("\xef\xbb\xbf# größe\r\n\r\nrule r:\r\n\tNeg(\xc2\xa0Neg( x ) )  =>  x  # same\r\n",
            "Tanh(-(-x))") == "Tanh(x)");
}

TEST_CASE("an error shows the line, a caret, and what would be right") {
  CHECK(errorOf([] {
          rules::parseRules("rule fine: Abs(x) => x\r\nrule bad: Neg(Neg(x) => x\r\n", "my.rules");
        }) ==
        "my.rules:2:22: expected ',' or the ')' that closes Neg, but found '=>'\n"
        "    2 | rule bad: Neg(Neg(x) => x\n"
        "      |                      ^");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rule r: Sigmod(x) => x", "did you mean 'Sigmoid'"},
      {"rule r: Softmax(x, axes=a) => x", "Softmax has no attribute 'axes'; did you mean 'axis'"},
      {"rule r: Neg(x) => other", "'other' is not named in the pattern"},
      {"rule r: Neg(x) | Abs(y) => x", "not named on every side"},
      {"rule r: Neg(x) -> x", "write '=>'"},
      {"rule r: Neg(x)\n=> x", "must be indented"},
      {"rule r: x => x", "starts with an operator"},
      {"rule r: MatMul(x) => x", "the operand 'B' of MatMul(A, B) is missing"},
      {"rule r: Concat(x, y) => x", "always has the attribute 'axis'"},
      {"rule r: ReduceSum(x, axes=1) => x", "write [1]"},
      {"rule r: Neg(x) => x if rnak(x) == 1", "did you mean 'rank'"},
      {"rule r: Neg(x) => x if rank(x)", "a guard is true or false"},
      {"rule r: Sin(x), Cos(y) => x, y", "shares no value"},
      {"rule r: Sin(x), Cos(x) => x", "2 roots"},
      {"rule r: Neg(x) => x\nrule r: Abs(x) => x", "defined already, at <rules>:1"},
      {"op Swish(x) = x", "needs a domain"},
      {"op a::F(x) = x\nrule r: Neg(x) => F(x)", "write a::F"},
      {"grad g: z = x / y given dz => w: dz", "'w' is no operand"},
      {"grad g: z = Exp(x) given x => x: z", "'x' names something else already"},
      {"grad g: z = Exp(x) given dz => x: dz, x: z", "more than one entry"},
      {"grad g: z = Exp(x) given dz => x: grad::Zeroes(x)", "did you mean 'grad::Zeros'"},
      {"rule r: " + std::string(100, '(') + "x", "nest more than 64"},
  };
  for (const auto& each : cases) CHECK_FAILS(rules::parseRules(each.first), each.second);
}

}  // namespace
}  // namespace nom::test
