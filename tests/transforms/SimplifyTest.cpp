#include <algorithm>
#include <cmath>

#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Samples.h"
#include "nomnigraph/Transformations/Verify.h"
#include "support/Modules.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using namespace repr;

/// The optimised module, which is also held to the original's results.
NNModule simplified(const NNModule& original) {
  NNModule module = original.copy();
  transforms::optimize(module);
  checkWellFormed(module);
  CHECK(transforms::verify(original, module, transforms::optimizePipeline({})).wholeRuns >= 2);
  return module;
}

std::string shown(std::string_view inputs, std::string_view outputs, int opset = 20) {
  return show(simplified(moduleOf(inputs, outputs, opset)));
}
Names operatorsOf(std::string_view inputs, const std::string& outputs, int opset = 20) {
  return operatorNames(simplified(moduleOf(inputs, outputs, opset)));
}

/// A constant of this shape whose elements all differ.
std::string weights(const Shape& shape) {
  return "Reshape(Range(1, " + std::to_string(elementCount(shape) + 1) + ", 1) / 8, " +
         nom::toString(shape) + ")";
}

TEST_CASE("a computed target becomes a constant, and dynamic dimensions stay dynamic") {
  CHECK(shown("x f32[B,S,8]", "Reshape(x, Concat(Shape(x, end=2), [-1, 4], axis=0))") ==
        "Reshape(x, [0, 0, 2, 4])");
  CHECK(shown("x f32[B,2,4]", "Reshape(Flatten(x), Concat([4], Shape(x, end=1), [2], axis=0))") ==
        "Reshape(x, [4, -1, 2])");
  CHECK(shown("x f32[B]", "Unsqueeze(Unsqueeze(x, [0]), [2])") == "Unsqueeze(x, [0, 2])");
  CHECK(shown("x f32[B,1]", "Expand(x, Concat(Shape(x, end=1), [3], axis=0))") ==
        "Expand(x, [1, 3])");
}

TEST_CASE("a size that may be 0 never stands beside a new -1") {
  CHECK(
      operatorsOf(
          "x f32[B,S,2]",
          "Reshape(x, Concat(Shape(x, end=1), Shape(x, start=1, end=2) * 2, axis=0), allowzero=1)")
          .size() > 1);
}

TEST_CASE("a size is computed once, from wherever it was first read") {
  CHECK(operatorsOf("x f32[B,3]",
                    "Range(0, Gather(Shape(x), 0), 1) + Range(0, Gather(Shape(Tanh(x)), 0), 1)") ==
        Names{"Shape", "Gather", "Range", "Add"});
  CHECK(
      operatorsOf("x f32[B]; y f32[1]", "Expand(y, Where(Equal(Shape(x), [-1]), [1], Shape(x)))") ==
      Names{"Shape", "Expand"});
}

TEST_CASE("an If with a constant condition becomes its branch") {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", type("f32[N,3]"));
  const Val width = b.op("Gather", {b.op("Shape", {x}), b.ints({1})});
  const NodeRef branch =
      b.begin(operatorNamed("If"), std::vector<NodeRef>{b.op("Equal", {width, b.ints({4})})});
  Builder then = b.addBlock(branch, "then_branch"), otherwise = b.addBlock(branch, "else_branch");
  then.output(then.op("Exp", {x}));
  otherwise.output(otherwise.op("Tanh", {x}));
  b.output(b.finish(branch, 1)[0], "y");
  CHECK(show(simplified(module)) == "Tanh(x)");
}

TEST_CASE("layers are formed where the opset has them, and not from look-alikes") {
  const std::string gelu = "x * (Erf(x / 1.4142135) + 1) * 0.5";
  CHECK(shown("x f32[N,2]", gelu) == "Gelu(x)");
  CHECK(operatorsOf("x f32[N,2]", gelu, 19).size() == 5);
  CHECK(operatorsOf("x f32[N,2]", "x * (Erf(x / 1.4) + 1) * 0.5").size() == 5);

  const auto norm = [](const std::string& axis) {
    const std::string centred = "(x - ReduceMean(x, [" + axis + "]))";
    return centred + " / Sqrt(ReduceMean(Pow(" + centred + ", 2), [" + axis +
           "]) + 0.25) * [1, 2] + [3, 4]";
  };
  CHECK(shown("x f32[N,2,2]", norm("2")) == "LayerNormalization(x, [1, 2], [3, 4], epsilon=0.25)");
  CHECK(operatorsOf("x f32[N,2,2]", norm("1")).size() == 9);
  CHECK(operatorsOf("x f32[N,2]",
                    "[1, 2] * (x * Reciprocal(Sqrt(ReduceMean(Pow(x, 2), [-1]) + 0.5)))",
                    23) == Names{"RMSNormalization"});
  CHECK(
      operatorsOf("q f32[B,2,S,4]; k f32[B,2,T,4]; m f32[B,1,S,T]",
                  "MatMul(Softmax(MatMul(q * 0.5, Transpose(k, perm=[0, 1, 3, 2]) * 0.5) + m), k)",
                  23) == Names{"Equal", "Where", "Attention"});
}

TEST_CASE(
    "a convolution absorbs its padding, its normalisation, and scales and biases by channel") {
  const std::string conv =
      "Conv(Pad(x, [0, 0, 1, 0, 0, 0, 0, 2]), " + weights({2, 2, 2, 2}) + ", pads=[1, 0, 0, 0])";
  const auto left = [](const std::string& outputs) {
    return operatorsOf("x f32[N,2,4,1]", outputs);
  };
  CHECK(left("BatchNormalization(" + conv + ", [1, 2], [3, 4], [5, 6], [7, 8]) * " +
             weights({2, 1, 1}) + " + 1") == Names{"Conv"});
  CHECK(left(conv + " * [1, 2]") == Names{"Conv", "Mul"});
  NNModule infinite = moduleOf("x f32[N,2,4,1]", conv + " * (" + weights({2, 1, 1}) + " / 0)");
  transforms::optimize(infinite);
  CHECK(operatorNames(infinite) == Names{"Conv", "Mul"});
  CHECK(left("BatchNormalization(ConvTranspose(x, " + weights({2, 2, 1, 1}) +
             "), [1, 2], [3, 4], [5, 6], [7, 8])") == Names{"ConvTranspose"});
  CHECK(left("Conv(Pad(x, [0, 0, 1, 0, 0, 0, 0, 0], 1), " + weights({1, 2, 1, 1}) + ")") ==
        Names{"Pad", "Conv"});
}

TEST_CASE("raising the opset keeps each operator's meaning, or names the one that prevents it") {
  NNModule old(11);
  Builder b(old);
  b.output(b.op("ReduceSum", {b.op("Softmax", {b.input("x", type("f32[2,3,4]"))}), b.ints({2})}),
           "y");
  NNModule raised = old.copy();
  transforms::raiseOpset(raised, 21);
  const NNModule read = converters::parseOnnx(converters::serializeOnnx(raised));
  const Feeds feeds = transforms::sampleInputs(old);
  CHECK(read.opset == 21);
  CHECK(difference(evaluate(read, feeds), evaluate(old, feeds)) == "");

  NNModule other = moduleOf("x f32[2]", "onnx::OptionalGetElement(x)", 15);
  CHECK_FAILS(transforms::raiseOpset(other, 18),
              "OptionalGetElement (result 'y0'): it is not known");
  CHECK_FAILS(transforms::raiseOpset(other, 9), "not lowered");
  CHECK(other.opset == 15);
}

TEST_CASE("a Clip of an infinity is not folded where runtimes differ on it") {
  const auto folds = [](const char* call) {
    NNModule module = moduleOf("x f32[2]", std::string("x + ") + call);
    transforms::optimize(module);
    return operatorNames(module) == Names{"Add"};
  };
  CHECK_FALSE(folds("Clip(CastLike([inf, 1], x), 0)"));
  CHECK(folds("Clip(CastLike([inf, 1], x), 0, 6)"));
  CHECK(folds("Clip(CastLike([-2, 1], x), 0)"));
}

/// Adds random operators, each on values that are there already; what does not fit is dropped.
void grow(Builder& b, std::vector<NodeRef> values, int count, std::vector<NodeRef>& made) {
  const auto pick = [&] {
    return Val(b, values[values.size() - 1 -
                         static_cast<std::size_t>(
                             draw(0, draw(0, 2) == 0 ? 1 : static_cast<int>(values.size())))]);
  };
  while (count-- > 0) {
    const Val x = pick();
    const std::int64_t axis = draw(-2, 2);
    const Val other = draw(0, 2) == 0 ? pick() : x.number(*rc::gen::element(0.0, -0.0, 1.0, 2.0));
    try {
      switch (draw(0, 12)) {
        case 0:
          values.push_back(
              b.op(*rc::gen::element("Neg", "Relu", "Identity", "Transpose", "Dropout"), {x}));
          break;
        case 1: values.push_back(b.op("Unsqueeze", {x, b.ints({axis})})); break;
        case 2: values.push_back(b.op("Flatten", {x}, {{"axis", axis}})); break;
        case 3:
          values.push_back(
              b.op("Reshape", {b.op("Reshape", {x, b.ints({-1})}), b.op("Shape", {x})}));
          break;
        case 4: values.push_back(b.op("Expand", {other, b.op("Shape", {x})})); break;
        case 5: values.push_back(b.op("Concat", {x, x}, {{"axis", axis}})); break;
        case 6:
          values.push_back(b.op(
              "Slice", {x, b.ints({draw(0, 2)}),
                        b.ints({*rc::gen::element<std::int64_t>(2, INT64_MAX)}), b.ints({axis})}));
          break;
        case 7:
          values.push_back(b.op(
              "CastLike",
              {b.op("Cast", {x}, {{"to", *rc::gen::element<std::int64_t>(1, 6, 10, 11)}}), x}));
          break;
        case 8: {
          if (b.block().depth() > 1) break;
          const Val flag =
              b.op("Less", {b.op("ReduceSum", {other}, {{"keepdims", 0}}), other.number(1)});
          const NodeRef branch = b.begin(operatorNamed("If"), std::vector<NodeRef>{flag});
          for (const char* name : {"then_branch", "else_branch"}) {
            Builder inner = b.addBlock(branch, name);
            std::vector<NodeRef> inside{x};
            grow(inner, values, 3, inside);
            inner.output(
                inner.op("Add", {x, inner.op("ReduceMax", {inside.back()}, {{"keepdims", 0}})}));
          }
          values.push_back(b.finish(branch, 1)[0]);
          break;
        }
        default: values.push_back(b.op(*rc::gen::element("Add", "Sub", "Mul", "Div"), {x, other}));
      }
      made.push_back(values.back());
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the shapes did not fit
    }
  }
}

TEST_CASE("random graphs keep their results through the default passes and a file, bit for bit") {
  checkProperty(250, [] {
    NNModule module;
    Builder b(module);
    std::vector<NodeRef> made{b.input("v", type("f32[3]")), b.input("w", type("f32[N,1]")),
                              b.input("x", type("f32[N,3]"))};
    grow(b, made, draw(2, 14), made);
    b.output(made.back(), "y");
    b.output(made[static_cast<std::size_t>(draw(0, static_cast<int>(made.size())))], "z");
    const Feeds feeds{{"v", tensor("f32[3]", {-0.0, 0.1, INFINITY})},
                      {"w", tensor("f32[2,1]", {0, -3})},
                      {"x", tensor("f32[2,3]", {NAN, -0.0, 0, 1e-3, -70000, 2.5})}};
    std::vector<TensorData> want;
    RC_PRE(errorOf([&] { want = evaluate(module, feeds); }) == "(no error)");

    transforms::optimize(module);
    checkWellFormed(module);
    const std::vector<TensorData> got =
        evaluate(converters::parseOnnx(converters::serializeOnnx(module)), feeds);
    RC_ASSERT(difference(got, want) == "");
    const auto isNegativeZero = [](double value) { return value == 0 && std::signbit(value); };
    for (std::size_t index = 0; index < want.size(); ++index) {
      RC_ASSERT(std::ranges::equal(got[index].toDoubles(), want[index].toDoubles(), {},
                                   isNegativeZero, isNegativeZero));
    }
  });
}

}  // namespace
}  // namespace nom::test
