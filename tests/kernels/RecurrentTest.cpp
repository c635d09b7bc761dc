// Recurrent layers, Scan and SequenceMap.
#include <fmt/format.h>
#include <array>

#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

TEST_CASE("the quick steps of recurrent layers give what their bodies give") {
  for (const auto& [name, gates] : {std::pair{"LSTM", 4}, {"GRU", 3}, {"RNN", 1}}) {
    for (const char* lengths : {"None", "Cast([5, 0, 2], to=int32)"}) {
      const NNModule module = moduleOf(
          fmt::format("x f32[5,3,7]; w f32[2,{0},7]; r f32[2,{0},19]; b f32[2,{1}]; h f32[2,3,19]",
                      19 * gates, 38 * gates),
          fmt::format(R"({}(x, w, r * 0.2, b, {}, h, hidden_size=19, direction="bidirectional"))",
                      name, lengths));
      const Feeds feeds = transforms::sampleInputs(module);
      CHECK(difference(compile(module).run(feeds), evaluate(module, feeds), 1e-4) == "");
    }
  }
}

TEST_CASE("a length beyond the sequence is an error that names the layer") {
  const NNModule module =
      moduleOf("x f32[T,1,1]; w f32[1,4,1]; n i32[1]", "LSTM(x, w, w, None, n, hidden_size=1)");
  const Feeds feeds{{"x", tensor("f32[2,1,1]", {1, 2})},
                    {"w", tensor("f32[1,4,1]", {1, 2, 3, 4})},
                    {"n", tensor("i32[1]", {3})}};
  CHECK_FAILS(evaluate(module, feeds), "LSTM");
  CHECK_FAILS(compile(module).run(feeds), "LSTM");
}

TEST_CASE("one gradient of a recurrent layer serves every length") {
  // With Relu and positive numbers, y[t] = x[t] + y[t - 1] / 2.
  NNModule module;
  Builder b(module);
  const NodeRef x = b.input("x", type("f32[T,1,1]"));
  b.output(b.op("RNN",
                {x, b.constant(tensor("f32[1,1,1]", {1})), b.constant(tensor("f32[1,1,1]", {0.5}))},
                {{"hidden_size", 1}, {"activations", Strings{"Relu"}}}),
           "y");
  const Executable joint = compile(withGradients(module));
  for (const std::vector<double>& want : {std::vector<double>{1}, {1.875, 1.75, 1.5, 1}}) {
    const TensorData ones =
        tensor(fmt::format("f32[{},1,1]", want.size()), std::vector(want.size(), 1.0));
    CHECK(joint.run({{"x", ones}, {"y_grad", ones.reshaped({std::ssize(want), 1, 1, 1})}})
              .back()
              .toDoubles() == want);
  }
}

void checkWithGradient(const NNModule& module, const std::vector<double>& y,
                       const std::vector<double>& dx) {
  Feeds feeds{{"x", tensor("f32[3]", {2, 3, 4})}};
  CHECK(evaluate(module, feeds).front().toDoubles() == y);
  CHECK(compile(module).run(feeds).front().toDoubles() == y);
  feeds["y_grad"] = tensor("f32[3]", {1, 1, 1});
  CHECK(evaluate(withGradients(module), feeds).back().toDoubles() == dx);
}

TEST_CASE("Scan carries its state along an axis, also backwards, and has a gradient") {
  NNModule module;
  Builder b(module);
  const NodeRef x = b.input("x", type("f32[T]"));
  const NodeRef scan =
      b.begin(operatorNamed("Scan"), std::array<NodeRef, 2>{b.constant(tensor("f32[]", {1})), x},
              {{"num_scan_inputs", 1}, {"scan_input_directions", Ints{1}}});
  Builder body = b.addBlock(scan, "body");
  const NodeRef state = body.input("state", type("f32[]"));
  const NodeRef product = body.op("Mul", {state, body.input("element", type("f32[]"))});
  body.output(product);
  body.output(body.op("Identity", {product}));
  b.output(b.finish(scan, 2)[1], "y");
  checkWithGradient(module, {4, 12, 24}, {12, 12, 10});
}

TEST_CASE("SequenceMap runs its block on each tensor, and has a gradient") {
  NNModule module;
  Builder b(module);
  const NodeRef parts = b.op("SplitToSequence", {b.input("x", type("f32[3]"))});
  const NodeRef map = b.begin(operatorNamed("SequenceMap"), std::array{parts});
  Builder body = b.addBlock(map, "body");
  const NodeRef part = body.input("part", type("f32[1]"));
  body.output(body.op("Mul", {part, part}));
  b.output(b.op("ConcatFromSequence", {b.finish(map, 1)[0]}, {{"axis", 0}}), "y");
  checkWithGradient(module, {4, 9, 16}, {4, 6, 8});
}

}  // namespace
}  // namespace nom::test
