#include "Rewritten.h"
#include "nomnigraph/Transformations/Check.h"
#include "nomnigraph/Transformations/Explain.h"

namespace nom::test {
namespace {

constexpr const char* kRows = "x f32[B,3,8]";

/// `$w` and `$b` are weights, and `$m` is the mean over the last axis.
std::string withWeights(std::string outputs) {
  for (const auto& [name, meaning] : {std::pair{"$w", someWeights({8})},
                                      {"$b", someWeights({8}, 9)},
                                      {"$m", std::string("ReduceMean(x, [-1])")}}) {
    for (std::size_t at = 0; (at = outputs.find(name)) != std::string::npos;)
      outputs.replace(at, 2, meaning);
  }
  return outputs;
}

std::string builtInOn(const char* outputs, const char* inputs = kRows) {
  return sequenceOf(verifiedRewrite(moduleOf(inputs, withWeights(outputs), 24)));
}

TEST_CASE("two outputs with one activation come to rest") {
  repr::NNModule module = moduleOf("x f32[N]", "Gelu(x) + 0, Gelu(x)");
  CHECK(!transforms::optimize(module).counts.contains("gelu_erf"));
  CHECK(std::ranges::count(operatorNames(module), "Gelu") == 1);
}

TEST_CASE("a reduction of one element does not swallow what stands before it") {
  CHECK_HAS(builtInOn("Softmax(Sigmoid(x))", "x f32[B,1]"), "Sigmoid");
  CHECK(builtInOn("Softmax(Softmax(x, axis=0))", "x f32[B,1]") == "Softmax Softmax");
}

TEST_CASE("spellings that no rule lists become one operator") {
  for (const auto& [outputs, name] : std::vector<std::pair<const char*, const char*>>{
           {"x - x * (1 - Erf(x * 0.70710678)) / 2", "Gelu"},
           {"(x + Erf(x / 1.41421) * x) * 0.5", "Gelu"},
           {"x / (1 + Exp(-1.5957692 * x - 0.071354816 * Pow(x, 3)))", "Gelu"},
           {"h + h * Tanh(h) let h = x / 2", "Swish"},
           {"x * (Relu(x + 3) - Relu(x - 3)) / 6", "HardSwish"},
           {"Exp(x - ReduceLogSumExp(x, [1]))", "Softmax"},
           {"Exp(x) / ReduceSum(Exp(x), [-1])", "Softmax"},
           {"Exp(LogSoftmax(x))", "Softmax"},
           {"x / Sqrt(ReduceMean(x * x, [-1]) + 1e-6)", "RMSNormalization"},
           {"n + n * $w let n = x / Sqrt(ReduceMean(x * x, [-1]) + 1e-6)", "RMSNormalization"},
           {"x * 2.828427 / Sqrt(ReduceSumSquare(x, [-1]) + 8e-5) / (2 + $w)", "RMSNormalization"},
           {"x * Exp(-0.5 * Log(Unsqueeze(ReduceMean(Pow(Abs(x), 2), [2], keepdims=0), [2]) + "
            "1e-5))",
            "RMSNormalization"},
           {"((x - $m) / Sqrt(ReduceMean(Pow($m - x, 2), [-1]) + 1e-5) + $b) * $w",
            "LayerNormalization"},
           {"(x - $m) * Pow(ReduceMean(x * x, [-1]) - $m * $m + 1e-5, -0.5)", "LayerNormalization"},
           {"LayerNormalization(x, $w) * $b + 1", "LayerNormalization"},
       }) {
    INFO(std::string(outputs));
    CHECK(builtInOn(outputs) == name);
  }
}

TEST_CASE("near misses stay as they are") {
  for (const char* outputs : {
           "x * 0.5 * (1 + Erf(x / 1.413))",
           "Min(x, 60000) * 0.5 * (1 + Erf(x / 1.41421356))",
           "Tanh(x / 1e5) * 5e4 * (1 + Erf(x / 1.41421356))",
           "Where(Greater(x, 1e4), 0, x * 0.5) * (1 + Erf(x / 1.41421356))",
           "Cast(Cast(x * 0.5, to=float16), to=float32) * (1 + Erf(x / 1.41421356))",
           "x * Sigmoid(1.702 * x)",
           "x / (Sqrt(ReduceMean(x * x, [-1])) + 1e-12)",
           "x / Sqrt(Max(ReduceMean(x * x, [-1]), 1e-12))",
           "x / Sqrt(ReduceSum(x * x, [-1]) / 7 + 1e-5)",
           "x / Sqrt(ReduceMean(x * x, [1, 2]) + 1e-5)",
           "(x - $m) / Sqrt(ReduceMean(x * x, [-1]) + 1e-5)",
           "x * $w / Sqrt(ReduceMean(Pow(x * $b, 2), [-1]) + 1e-5)",
           "Exp(x) / (ReduceSum(Exp(x), [-1]) + 1e-9)",
       }) {
    INFO(std::string(outputs));
    const std::string left = builtInOn(outputs);
    for (const char* formed : {"Gelu", "Swish", "Normalization", "Softmax"})
      CHECK(left.find(formed) == std::string::npos);
  }
  // No probe would fall between these kinks.
  CHECK_HAS(builtInOn("x * 0.5 * (1 + Erf(x / 1.41421356)) + Relu(x - 5) - 2 * Relu(x - 5.0001) + "
                      "Relu(x - 5.0002)"),
            "Relu");
  // A sum over a dynamic axis is no mean, whatever it is divided by.
  const char* rule =
      "approx rule r: like(x - ReduceMean(x, axes=[-1])) => x - ReduceMean(x, axes=[-1])";
  CHECK(sequenceOf(afterOwnRules(rule, "x f32[N]", "x - ReduceSum(x, [0]) / 11")) ==
        "ReduceSum Div Sub");
  CHECK(sequenceOf(afterOwnRules(rule, "x f32[N]",
                                 "x - ReduceSum(x, [0]) / Cast(Shape(x), to=float32)")) ==
        "ReduceMean Sub");
}

TEST_CASE("a norm in float16 takes in its casts, and one with weights from outside keeps those") {
  CHECK(builtInOn("Cast(f * Pow(ReduceMean(f * f, [-1]) + 1e-6, -0.5) * (1 + $w), to=float16) let "
                  "f = Cast(x, to=float32)",
                  "x f16[B,8]") == "RMSNormalization");
  CHECK(show(verifiedRewrite(
            moduleOf("x f32[B,8]; w f32[8]", "x * w / Sqrt(ReduceMean(x * x, [-1]) + 0.5)", 23))) ==
        "RMSNormalization(x, w, epsilon=0.5)");
}

TEST_CASE("the casts around a norm stay unless the result computes in float32 itself") {
  const auto with = [](const std::string& body) {
    return sequenceOf(afterOwnRules(
        "op a::Rms(x) = " + body + "\napprox rule r: like(a::Rms(x)) => a::Rms(x)", "x f16[B,8]",
        "Cast(f * Pow(ReduceMean(f * f, [-1]) + 0.5, -0.5), to=float16) let f = Cast(x, "
        "to=float32)"));
  };
  CHECK(with("x / Sqrt(ReduceMean(x * x, [-1]) + 0.5)") == "Cast a::Rms Cast");
  CHECK(with("CastLike(f / Sqrt(ReduceMean(f * f, [-1]) + 0.5), x) let f = Cast(x, to=float32)") ==
        "a::Rms");
}

TEST_CASE("a norm that others read too is not computed twice") {
  CHECK(builtInOn("n * 2, n let n = x / Sqrt(ReduceMean(x * x, [-1]) + 1e-6)") ==
        "RMSNormalization Mul");
}

TEST_CASE("like binds constants, attributes and axes, and fires once for a region") {
  CHECK(show(afterOwnRules("op a::Gate(x, k=1.0) = x * Sigmoid(k * x)\napprox rule r: "
                           "like(a::Gate(x, k=c)) => a::Gate(x, k=c)",
                           kRows, "x / (1 + Exp(x * -2))")) == "a::Gate(x, k=2)");
  CHECK(show(afterOwnRules("approx rule r: like(ReduceL2(x, axes=a)) => ReduceL2(x, axes=a)", kRows,
                           "Sqrt(ReduceSum(x * x, [1, 2]))")) == "ReduceL2(x, [-2, -1])");
  CHECK(show(afterOwnRules("approx rule r: Abs(y @ like(x * k + c)) => Abs(k * x + c) if uses(y) "
                           "== 1 and value(k) == 6",
                           kRows, "Abs((x + 1) * 2 * 3)")) == "Abs(Add(Mul(6, x), 6))");
  repr::NNModule module =
      moduleOf(kRows, "x / Sqrt(ReduceMean(x * x, [-1]) + 1e-6) * [1, 2, 3, 4, 5, 6, 7, 8]");
  const char* text =
      "op a::Rms(x, w, eps=0.001) = w * x / Sqrt(ReduceMean(x * x, axes=[-1]) + eps)\n"
      "approx rule r: like(a::Rms(x, w, eps=e)) => a::Rms(x, w, eps=e)";
  CHECK(transforms::optimize(module, {.rules = rules::parseRules(text)}).fired("r") == 1);
  CHECK(sequenceOf(module) == "a::Rms");
}

TEST_CASE("the explanation of a like says on which probe the nearest region differs") {
  const auto nearest = [](const char* outputs) {
    repr::NNModule module = moduleOf(kRows, outputs);
    const auto misses =
        rules::explain(module, rules::parseRules("approx rule r: like(Gelu(x)) => Gelu(x)"), "r");
    CHECK(misses.at(0).cause == "meaning");
    return misses.at(0).places.at(0).found;
  };
  CHECK_HAS(nearest("Min(x, 60000) * 0.5 * (1 + Erf(x / 1.41421356))"),
            "6 operators from 'x' on, but on a probe of size 1e+06 it gives 60000");
  CHECK_HAS(nearest("Floor(x) * 0.5 * (1 + Erf(x / 1.41421356))"), "Floor");
  CHECK_HAS(nearest("Gelu(x)"), "the very operator");
}

TEST_CASE("a like that could never work is refused, and a wrong one fails its check") {
  CHECK_FAILS(rules::parseRules("rule r: like(Gelu(x)) => x"), "needs an `approx rule`");
  CHECK_FAILS(rules::parseRules("approx rule r: like(x) => x"), "starts with an operator");
  CHECK_FAILS(rules::parseRules("approx rule r: like(Floor(x)) => x"),
              "Floor is not among the operators");
  CHECK_FAILS(rules::parseRules("approx rule r: like(Elu(x, ...)) => x"), "is not one function");
  CHECK_FAILS(rules::parseRules("approx rule r: Neg(x) => like(Gelu(x))"), "belongs in a pattern");
  const auto verdicts = rules::check(
      rules::parseRules(R"(approx rule r: like(Gelu(x)) => Gelu(x, approximate="tanh"))"));
  CHECK(verdicts.at(0).outcome == rules::Verdict::Outcome::Failed);
}

}  // namespace
}  // namespace nom::test
