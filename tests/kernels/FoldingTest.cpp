// Folding what only a run can tell the size of.
#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

std::string folded(NNModule module) {
  transforms::optimize(module, {});
  checkWellFormed(module);
  return show(module);
}

/// A loop that carries a number from 1 on, and adds 2 to it or leaves it alone.
NNModule counting(std::int64_t trips, bool adds) {
  NNModule module;
  Builder builder(module);
  const auto scalar = [&](std::int64_t value) {
    return builder.constant(TensorData::integerScalar(DType::Int64, value));
  };
  const std::vector<NodeRef> operands{scalar(trips), builder.absent(), scalar(1)};
  const NodeRef loop = builder.begin(operatorNamed("Loop"), operands);
  Builder body = builder.addBlock(loop, "body");
  body.input("i", type("i64[]"));
  body.output(body.input("goes_on", type("bool[]")));
  const Val number = body.input("number", type("i64[]"));
  body.output(adds ? number + 2 : number);
  builder.output(-Val(builder, builder.finish(loop, 1)[0]), "y");
  return module;
}

TEST_CASE("NonZero, sequences and a small result of a large one fold") {
  CHECK(folded(moduleOf("x i64[1,2]", "x * NonZero([0, 3, 0, 5])")) == "Mul(x, [1, 3])");
  CHECK(folded(moduleOf("x i64[2]", "x * SequenceAt(SplitToSequence([2, 3, 4, 5], 2), 1)")) ==
        "Mul(x, [4, 5])");
  CHECK(folded(moduleOf("x i64[]", "x * ReduceSum(Range(0, 1000, 1), keepdims=0)")) ==
        "Mul(x, 499500)");
}

TEST_CASE("a result of unknown size stays where it would swell the file") {
  CHECK_HAS(folded(moduleOf("x i64[]", "x * NonZero(Range(0, 1000, 1))")), "NonZero");
}

TEST_CASE("a short loop on constants folds, and a long one is left to run") {
  CHECK_HAS(folded(counting(10, true)), "-21");
  CHECK_HAS(folded(counting(INT64_MAX, true)), "Loop");
  CHECK_HAS(folded(counting(INT64_MAX, false)), "Loop");
}

}  // namespace
}  // namespace nom::test
