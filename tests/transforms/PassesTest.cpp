#include "nomnigraph/Transformations/Passes.h"

#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using transforms::OptimizeOptions;

std::string optimized(std::string_view inputs, std::string_view outputs,
                      const OptimizeOptions& options = {}) {
  NNModule module = moduleOf(inputs, outputs);
  transforms::optimize(module, options);
  checkWellFormed(module);
  return show(module);
}

TEST_CASE("clean drops no-ops, and keeps what only looks like one") {
  CHECK(optimized("x f32[N,3]",
                  "Tanh(Dropout(Identity(Cast(Reshape(Expand(x, [1, 3]), [-1, 3]), to=1))))") ==
        "Tanh(x)");
  CHECK(optimized("x f32[N,3]", "Tanh(Slice(x, [0], [9], [1]))") == "Tanh(x)");
  CHECK(optimized("x f32[3]", "Tanh(Slice(x, [-1], [-9], [0], [-1]))") ==
        "Tanh(Slice(x, [-1], [-9], [0], [-1]))");
  CHECK(optimized("x f32[3]", "Tanh(x + 0), Tanh(x * 0)") == "Tanh(Add(x, 0)), Tanh(Mul(x, 0))");
}

TEST_CASE("folding computes sizes that are known, and nothing that swells or fails") {
  CHECK(optimized("x f32[N,3]", "x * Cast(Gather(Shape(x), 1) + 1, to=1)") == "Mul(x, 4)");
  CHECK(optimized("x f32[N,3]", "Gather(Shape(x), 0)") == "Gather(Shape(x), 0)");
  CHECK(optimized("x f32[1]", "x + Expand(1, [4096])") == "Add(x, Expand(1, [4096]))");
  CHECK(optimized("x f32[1]", "x + Gather([1, 2], 5)") == "Add(x, Gather([1, 2], 5))");
  CHECK(optimized("x f32[1]", "x + Exp(0) + Neg(2)", {.exact = true}) == "Add(Add(x, Exp(0)), -2)");
}

TEST_CASE("a function that never ends is not run ahead") {
  const auto endless = defineOperator(
      {.name = "acme::Endless", .operands = {"x"}, .body = [](const BodyCall& call) {
         Builder& b = call.builder;
         const NodeRef loop = b.begin(
             operatorNamed("Loop"),
             std::vector<NodeRef>{b.absent(), b.constant(tensor("bool[]", {1})), call.operands[0]});
         Builder body = b.addBlock(loop, "body");
         body.input("i", type("i64[]"));
         body.output(body.input("go", type("bool[]")));
         body.output(body.input("state", type("f32[1]")));
         return b.finish(loop, 1);
       }});
  NNModule module;
  Builder b(module);
  b.output(b.op(*endless, std::vector<NodeRef>{b.constant(tensor("f32[1]", {1}))}), "y");
  transforms::optimize(module);
  CHECK(operatorNames(module) == Names{"acme::Endless"});
}

TEST_CASE("an input's default is no constant") {
  NNModule module = moduleOf("w f32[1]", "-w");
  nn::get<Tensor>(module.inputs()[0])->setData(tensor("f32[1]", {2}));
  transforms::optimize(module);
  CHECK(evaluate(module, {})[0] == tensor("f32[1]", {-2}));
  CHECK(evaluate(module, {{"w", tensor("f32[1]", {5})}})[0] == tensor("f32[1]", {-5}));
}

TEST_CASE("equal operators are merged, but not random or unknown ones") {
  const auto operatorsLeft = [](std::string_view outputs) {
    NNModule module = moduleOf("x f32[3]", outputs);
    transforms::optimize(module);
    return operatorNames(module).size();
  };
  CHECK(operatorsLeft("Tanh(x + 1) * Tanh(x + 1)") == 3);
  CHECK(operatorsLeft("Elu(x, alpha=0) * Elu(x, alpha=-0.0)") == 3);
  CHECK(operatorsLeft("Dropout(x, 0.5, 1) - Dropout(x, 0.5, 1)") == 3);
  CHECK(operatorsLeft("acme::Draw(x) - acme::Draw(x)") == 3);
}

TEST_CASE("a user's rules come before the built-in ones, and any pass or rule can be left out") {
  const auto rules = rules::parseRules("rule mine: Neg(Neg(x)) => Abs(x)");
  CHECK(optimized("x f32[3]", "Tanh(-(-Identity(x)))", {.rules = rules}) == "Tanh(Abs(x))");
  CHECK(optimized("x f32[3]", "Tanh(-(-Identity(x)))",
                  {.rules = rules, .skip = {"mine", "identity"}}) == "Tanh(Identity(x))");
  CHECK(optimized("x f32[3]", "Tanh(-(-Identity(x)))", {.skip = {"simplify"}}) ==
        "Tanh(Neg(Neg(x)))");
  CHECK(optimized("x f32[3]", "Tanh(Identity(x))", {.passes = {"none"}}) == "Tanh(Identity(x))");
  CHECK_FAILS(optimized("x f32[3]", "x", {.skip = {"identiy"}}), "did you mean 'identity'");
  CHECK_FAILS(optimized("x f32[3]", "x", {.passes = {"tidy"}}), "there is no pass 'tidy'");
}

}  // namespace
}  // namespace nom::test
