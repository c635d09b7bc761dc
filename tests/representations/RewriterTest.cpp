#include "support/Modules.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using namespace repr;

NodeRef resultOf(const NNModule& module, std::size_t op) {
  return nn::getOutput(module.opsInOrder().at(op));
}

TEST_CASE("a step that declines, is refused or throws leaves the graph as it was") {
  NNModule module = moduleOf("x f32[4]", "Tanh(Neg(x))");
  const std::size_t nodes = module.dataFlow.getNodesCount();
  const NodeRef at = module.opsInOrder().back(), x = module.inputs()[0], y = module.outputs()[0];
  Rewriter rw(module);

  CHECK_FALSE(rw.apply("declines", at, [&](Edit& edit) { edit.op("Exp", {x}); }));
  CHECK_FALSE(
      rw.apply("shrinks", at, [&](Edit& edit) { edit.replace(y, edit.op("ReduceSum", {x})); }));
  CHECK_HAS(rw.lastRefusal()->what(),
            "is f32[4], but its replacement has another type or shape: f32[1]");
  const auto throws = [&](Edit& edit) {
    edit.replace(y, edit.op("Exp", {x}) + 1);
    throw Error("oops");
  };
  CHECK_FAILS(rw.apply("throws", at, throws), "oops");

  CHECK(module.dataFlow.getNodesCount() == nodes);
  CHECK(show(module) == "Tanh(Neg(x))");
  CHECK(rw.steps() == 0);
}

TEST_CASE("outputs keep their names, through an Identity where they must") {
  NNModule module = moduleOf("x f32[4]", "Neg(x), Abs(x), Exp(x)");
  Rewriter rw(module);
  CHECK(rw.replace(module.outputs()[0], module.inputs()[0]));
  CHECK(rw.replace(module.outputs()[1], module.outputs()[2]));
  CHECK(show(module) == "Identity(x), Identity(Exp(x)), Exp(x)");
  for (int index = 0; const NodeRef output : module.outputs())
    CHECK(nn::getName(output) == "y" + std::to_string(index++));
  CHECK_FALSE(rw.replace(module.outputs()[0], module.inputs()[0]));
}

TEST_CASE("the operators that a step adds go on using the value that it replaces") {
  NNModule module = moduleOf("x f32[4]", "Tanh(Neg(x))");
  const NodeRef negated = resultOf(module, 0);
  Rewriter rw(module);
  CHECK(rw.apply("wrap", nn::getProducer(negated),
                 [&](Edit& edit) { edit.replace(negated, edit.op("Relu", {negated})); }));
  CHECK(show(module) == "Tanh(Relu(Neg(x)))");
  checkWellFormed(module);
}

TEST_CASE("users move behind a replacement that is made later, unless that is a cycle") {
  NNModule module = moduleOf("x f32[4]", "Exp(Tanh(Neg(x))), Sin(Abs(x))");
  Rewriter rw(module);
  CHECK_FALSE(rw.replace(resultOf(module, 0), resultOf(module, 2)));
  CHECK(rw.lastRefusal()->cause() == Refusal::Cause::Cycle);
  CHECK(rw.replace(resultOf(module, 0), resultOf(module, 3)));
  CHECK(operatorNames(module) == Names{"Abs", "Tanh", "Exp", "Sin"});
}

TEST_CASE("a value cannot leave its block, and an outer one lives while a block uses it") {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", type("f32[4]")), outer = -x;
  const NodeRef branch =
      b.begin(operatorNamed("If"), std::vector<NodeRef>{b.input("c", type("bool[]"))});
  Builder then = b.addBlock(branch, "then_branch"), otherwise = b.addBlock(branch, "else_branch");
  const Val inner = then.op("Tanh", {outer});
  then.output(inner);
  otherwise.output(otherwise.op("Exp", {x}));
  b.output(b.op("Abs", {b.finish(branch, 1)[0]}), "y");

  Rewriter rw(module);
  CHECK_FAILS(b.op("Relu", {inner}), "cannot be seen");
  CHECK_FALSE(rw.replace(module.outputs()[0], inner));
  CHECK(rw.lastRefusal()->cause() == Refusal::Cause::Scope);
  CHECK_FAILS(rw.eraseOp(nn::getProducer(outer)), "still in use");
  CHECK(operatorNames(module.copy()) == Names{"Neg", "If", "Tanh", "Exp", "Abs"});

  CHECK(rw.replace(nn::getOutput(branch), x));
  CHECK(operatorNames(module) == Names{"Abs"});
}

TEST_CASE("listeners see each step, and skipped steps are not made") {
  struct Log : Listener {
    void before(const Step& step) override { names.emplace_back(step.name); }
    Names names;
  } log;
  NNModule module = moduleOf("x f32[4]", "Tanh(Neg(Abs(x)))");
  Rewriter rw(module);
  rw.addListener(log);
  rw.skip("never");
  const auto dropFirst = [&](Rewriter& same) {
    same.replace(resultOf(module, 0), module.inputs()[0]);
  };
  rw.runPass("never", dropFirst);
  rw.runPass("once", dropFirst);
  CHECK(log.names == Names{"once"});
  CHECK(rw.report().fired("once") == 1);
  CHECK(show(module) == "Tanh(Neg(x))");
}

TEST_CASE("order keys keep growing when thousands of insertions crowd one place") {
  NNModule module = moduleOf("x f32[4]", "Tanh(Neg(x))");
  const NodeRef last = module.opsInOrder().back();
  Rewriter rw(module);
  for (int round = 0; round < 3000; ++round) {
    const NodeRef operand = nn::getInput(last, 0);
    rw.apply("grow", last, [&](Edit& edit) { edit.replace(operand, edit.op("Abs", {operand})); });
  }
  CHECK(module.opsInOrder().size() == 3002);
  checkWellFormed(module);
}

TEST_CASE("no series of replacements leaves a module out of order") {
  checkProperty(100, [] {
    NNModule module;
    Builder b(module);
    std::vector<NodeRef> values{b.input("x", type("f32[2]"))};
    const auto pick = [&] {
      return values[static_cast<std::size_t>(draw(0, static_cast<int>(values.size())))];
    };
    for (int count = 0; count < 12; ++count) values.push_back(b.op("Add", {pick(), pick()}));
    for (int count = 0; count < 4; ++count) b.output(pick(), "y" + std::to_string(count));
    Rewriter rw(module);
    for (int round = 0; round < 8; ++round) {
      const NodeRef first = pick(), second = pick();
      rw.apply("swap", module.body().terminator(), [&](Edit& edit) {
        edit.replace(first, pick());
        if (second != first) edit.replace(second, edit.op("Neg", {pick()}));
      });
      checkWellFormed(module);
      std::erase_if(values, [&](NodeRef value) { return !rw.has(value); });
    }
    for (int index = 0; const NodeRef output : module.outputs())
      RC_ASSERT(nn::getName(output) == "y" + std::to_string(index++));
  });
}

}  // namespace
}  // namespace nom::test
