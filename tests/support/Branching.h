// A module with control flow.
#pragma once

#include <array>

#include "Modules.h"

namespace nom::test {

/// Exp, then a Loop around an If that takes Tanh or Neg, then Abs. The else branch comes first, as
/// it may in a file.
inline repr::NNModule branchInLoop() {
  using namespace repr;
  NNModule module;
  Builder b(module);
  const NodeRef trips = b.input("trips", type("i64[]")), flag = b.input("flag", type("bool[]"));
  const NodeRef start = b.op("Exp", {b.input("x", type("f32[2]"))});
  const NodeRef loop = b.begin(operatorNamed("Loop"), std::array{trips, flag, start});
  Builder body = b.addBlock(loop, "body");
  body.input("trip", type("i64[]"));
  const NodeRef goesOn = body.input("on", type("bool[]")),
                carried = body.input("v", type("f32[2]"));
  const NodeRef branch = body.begin(operatorNamed("If"), std::array{flag});
  for (const auto& [name, op] : {std::pair{"else_branch", "Neg"}, {"then_branch", "Tanh"}}) {
    Builder inner = body.addBlock(branch, name);
    inner.output(inner.op(op, {carried}));
  }
  body.output(goesOn);
  body.output(body.finish(branch, 1)[0]);
  b.output(b.op("Abs", {b.finish(loop, 1)[0]}), "y");
  return module;
}

}  // namespace nom::test
