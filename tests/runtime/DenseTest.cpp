// The dense kernels against the plain evaluator. Most tensors hold small integers, whose sums are
// exact in any order, so the two must agree to the bit.
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <thread>

#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using namespace repr;

bool oneIn(int count) { return draw(0, count) == count - 1; }

std::int64_t oneOf(std::initializer_list<std::int64_t> sizes) {
  return sizes.begin()[draw(0, static_cast<int>(sizes.size()))];
}

Ints listOf(std::size_t count, int least, int end) {
  Ints list(count);
  for (std::int64_t& each : list) each = draw(least, end);
  return list;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A module in the making, with its feeds.
class Case {
 public:
  /// A constant, or an input whose sizes may be known only at run time.
  Val tensor(const Shape& shape, bool mayBeConstant = true) {
    std::minstd_rand random(++count_);
    std::vector<float> values(static_cast<std::size_t>(elementCount(shape)));
    for (float& value : values) value = static_cast<float>(random() % 7) - 3;
    if (!values.empty() && oneIn(8))
      values[random() % values.size()] = std::array{NAN, INFINITY, -INFINITY}[draw(0, 3)];
    const TensorData data = TensorData::of(shape, values);
    if (mayBeConstant && !oneIn(3)) return b.constant(data);
    const std::string name = "x" + std::to_string(count_);
    feeds_[name] = data;
    return b.input(
        name, {DType::Float32, oneIn(6) ? Dims(shape.size()) : Dims(shape.begin(), shape.end())});
  }

  /// The same, now and then by way of a Transpose.
  Val shuffledTensor(const Shape& shape, bool mayBeConstant) {
    if (oneIn(2)) return tensor(shape, mayBeConstant);
    const Ints perm = permutation(shape.size());
    Shape stored(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) stored[perm[axis]] = shape[axis];
    return b.op("Transpose", {tensor(stored, mayBeConstant)}, {{"perm", perm}});
  }

  static Ints permutation(std::size_t rank) {
    Ints perm(rank);
    std::iota(perm.begin(), perm.end(), 0);
    std::shuffle(perm.begin(), perm.end(), std::minstd_rand(draw(1, 1000)));
    return perm;
  }

  /// Some of the operators that a kernel may take in, in any order. `axis` has the channels.
  Val followed(Val y, std::size_t axis) {
    for (int count = draw(0, 5); count > 0; --count) {
      const std::optional<Shape> shape = y.type().staticShape();
      Shape row;
      if (shape && axis < shape->size())
        row = joined({(*shape)[axis]}, Shape(shape->size() - axis - 1, 1));
      switch (draw(0, 8)) {
        case 0: y = y * tensor(row); break;
        case 1: y = tensor(row) + y; break;
        case 2: y = oneIn(3) ? tensor(row) - y : y - tensor(row); break;
        case 3: y = y + tensor(shape.value_or(Shape())); break;
        case 4: y = b.op("Relu", {y}); break;
        case 5: y = b.op("Clip", {y, y.number(-5), y.number(draw(-6, 20))}); break;
        case 6: y = y * -0.5; break;
        default: b.output(y);
      }
    }
    return y;
  }

  /// On one of the processor's instruction sets.
  std::string differenceFromPlain(double tolerance = 0) {
    const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
    hwy::SetSupportedTargetsForTest(
        targets[oneIn(2) ? 0 : draw(0, static_cast<int>(targets.size()))]);
    const Executable executable = compile(module_, {.threads = 1});
    hwy::SetSupportedTargetsForTest(0);
    checkWellFormed(executable.module());
    std::vector<TensorData> want;
    try {
      want = evaluate(module_, feeds_);
    } catch (const Error&) {
      RC_ASSERT_THROWS_AS(executable.run(feeds_), Error);
      return "";
    }
    return difference(executable.run(feeds_), want, tolerance);
  }

 private:
  NNModule module_;
  Feeds feeds_;
  unsigned count_ = 0;

 public:
  Builder b{module_};
};

Attributes randomWindows(std::size_t axes) {
  Attributes attributes{{"strides", listOf(axes, 1, oneIn(2) ? 2 : 4)},
                        {"dilations", listOf(axes, 1, oneIn(2) ? 2 : 4)}};
  if (oneIn(4)) {
    attributes.push_back({"auto_pad", std::string(oneIn(2) ? "SAME_UPPER" : "SAME_LOWER")});
  } else {
    attributes.push_back({"pads", listOf(2 * axes, 0, oneIn(3) ? 1 : 3)});
  }
  return attributes;
}

Shape randomImage(std::size_t axes, std::int64_t channels) {
  return joined({oneIn(30) ? 0 : draw(1, 3), channels},
                listOf(axes, 1, axes == 1 ? 40 : 20 / static_cast<int>(axes)));
}

/// Discards a case whose window does not fit its image.
Val windowed(Case& c, const char* name, const std::vector<NodeRef>& operands,
             Attributes attributes) {
  try {
    return c.b.op(operatorNamed(name), operands, std::move(attributes));
  } catch (const Error&) {
    RC_DISCARD("the window does not fit");
  }
}

Names denseKernelsOf(const NNModule& module, const CompileOptions& options = {}) {
  Names names;
  for (const KernelTime& kernel :
       compile(module, options).profile(transforms::sampleInputs(module)))
    names.push_back(kernel.name);
  return names;
}

TEST_CASE("dense products equal the plain ones on random shapes, batches and transposes") {
  checkProperty(250, [] {
    Case c;
    const auto size = [] { return oneIn(40) ? 0 : oneOf({1, 1, 2, 5, 7, 8, 16, 19, 50}); };
    const std::int64_t m = size(), k = oneIn(12) ? 401 : size(), n = size();
    const Shape batch = listOf(draw(0, k > 50 ? 2 : 3), 1, 4);
    const auto someBatch = [&] {
      Shape some(batch.begin() + draw(0, static_cast<int>(batch.size()) + 1) * draw(0, 2),
                 batch.end());
      for (std::int64_t& each : some) each = oneIn(4) ? 1 : each;
      return some;
    };
    const Val left = c.shuffledTensor(oneIn(10) ? Shape{k} : joined(someBatch(), {m, k}), false);
    const Val right = c.shuffledTensor(oneIn(10) ? Shape{k} : joined(someBatch(), {k, n}), true);
    Val y = c.b.op("MatMul", {left, right});
    const std::size_t rank = y.type().rank();
    if (oneIn(2)) y = c.followed(y, rank - 1);
    if (oneIn(2)) y = c.b.op("Transpose", {y}, {{"perm", Case::permutation(rank)}});
    c.b.output(c.followed(y, rank - 1));
    RC_ASSERT(c.differenceFromPlain() == "");
  });
}

TEST_CASE("dense convolutions equal the plain ones on random windows, groups and ranks") {
  checkProperty(250, [] {
    Case c;
    const std::size_t axes = draw(1, 4);
    const bool isTransposed = oneIn(3), isNarrow = oneIn(3);
    const std::int64_t groups = isNarrow ? oneOf({1, 3, 5, 8, 11, 19}) : oneOf({1, 1, 2, 3});
    const std::int64_t in = isNarrow    ? oneOf({1, 1, 1, 2})
                            : oneIn(40) ? 0
                                        : oneOf({1, 3, 4, 9}),
                       out = isNarrow ? oneOf({1, 1, 1, 3}) : oneOf({1, 2, 8, 17});
    Attributes attributes = randomWindows(axes);
    attributes.push_back({"group", groups});
    if (isTransposed) attributes.push_back({"output_padding", listOf(axes, 0, 2)});
    std::vector<NodeRef> operands{
        c.shuffledTensor(randomImage(axes, groups * in), false),
        c.tensor(joined(isTransposed ? Shape{groups * in, out} : Shape{groups * out, in},
                        listOf(axes, 1, axes == 3 ? 3 : 5)))};
    if (oneIn(2)) operands.push_back(c.tensor({groups * out}));
    c.b.output(c.followed(
        windowed(c, isTransposed ? "ConvTranspose" : "Conv", operands, std::move(attributes)), 1));
    RC_ASSERT(c.differenceFromPlain() == "");
  });
}

TEST_CASE("Winograd's convolution equals the plain one, also where an element is not finite") {
  checkProperty(20, [] {
    Case c;
    const std::int64_t in = oneOf({32, 45});
    const Val x = c.tensor(joined({1, in}, listOf(2, 9, 12)), false);
    const Val y =
        c.b.op("Conv", {x, c.tensor({oneOf({32, 35}), in, 3, 3})}, {{"pads", listOf(4, 0, 2)}});
    c.b.output(c.followed(y, 1));
    RC_ASSERT(c.differenceFromPlain() == "");
  });
}

TEST_CASE("dense pools equal the plain ones on random windows") {
  checkProperty(150, [] {
    Case c;
    const std::size_t axes = draw(1, 4);
    const bool isMean = oneIn(2);
    Attributes attributes = randomWindows(axes);
    attributes.push_back({"kernel_shape", listOf(axes, 1, 4)});
    attributes.push_back({"ceil_mode", oneOf({0, 1})});
    if (isMean) attributes.push_back({"count_include_pad", oneOf({0, 1})});
    const Val x = c.shuffledTensor(randomImage(axes, oneOf({1, 3, 5, 8, 13})), false);
    c.b.output(windowed(c, isMean ? "AveragePool" : "MaxPool", {x}, std::move(attributes)));
    RC_ASSERT(c.differenceFromPlain(isMean ? 1e-6 : 0) == "");
  });
}

TEST_CASE("few channels and narrow groups give the plain results along lines without gaps") {
  checkProperty(60, [] {
    Case c;
    const std::int64_t groups = oneOf({1, 2, 3, 4, 7}), in = oneOf({1, 1, 2}),
                       out = oneOf({1, 1, 2});
    const Val x = c.tensor({1, groups * in, 2, oneIn(10) ? 270 : draw(8, 30)}, false);
    const Attributes window{{"kernel_shape", Ints{2, 3}}, {"pads", Ints{1, 1, 0, 1}}};
    Attributes grouped = window;
    grouped.push_back({"group", groups});
    c.b.output(c.followed(c.b.op("Conv", {x, c.tensor({groups * out, in, 2, 3})}, grouped), 1));
    for (const char* pool : {"MaxPool", "AveragePool"}) c.b.output(c.b.op(pool, {x}, window));
    RC_ASSERT(c.differenceFromPlain(1e-6) == "");
  });
}

TEST_CASE("the maximum of a window is a NaN only if it holds nothing else") {
  const NNModule module = moduleOf("x f32[1,1,10]", "MaxPool(x, kernel_shape=[2])");
  const double low = -std::numeric_limits<double>::infinity();
  const Feeds feeds{{"x", tensor("f32[1,1,10]", {NAN, NAN, low, low, NAN, 1, NAN, NAN, NAN, -2})}};
  CHECK(difference(compile(module).run(feeds)[0],
                   tensor("f32[1,1,9]", {NAN, low, low, low, 1, 1, NAN, NAN, -2})) == "");
}

TEST_CASE("the mean of an image of ones is exactly 1") {
  const NNModule module =
      moduleOf("x f32[1,2,7,7]", "ReduceMean(MaxPool(x, kernel_shape=[1, 1]), [2, 3])");
  const Feeds feeds{{"x", tensor("f32[1,2,7,7]", std::vector<double>(98, 1))}};
  CHECK(compile(module).run(feeds)[0] == tensor("f32[1,2,1,1]", {1, 1}));
}

TEST_CASE("an infinite weight makes a NaN of padding, also around an empty image") {
  const NNModule module = moduleOf("x f32[1,1,N]; w f32[2,1,1]", "Conv(x, w, pads=[1, 0])");
  const Feeds feeds{{"x", tensor("f32[1,1,0]", {})}, {"w", tensor("f32[2,1,1]", {INFINITY, 1})}};
  CHECK(difference(compile(module).run(feeds)[0], tensor("f32[1,2,1]", {NAN, 0})) == "");
}

TEST_CASE("an error in a dense kernel names the model's operator") {
  const Executable pool = compile(moduleOf("x f32[1,1,N]", "MaxPool(x, kernel_shape=[3])"));
  CHECK_THROWS_WITH_AS(
      pool.run({{"x", tensor("f32[1,1,1]", {1})}}),
      "MaxPool (result 'y0'): a window that spans 3 does not fit axis 2 of f32[1,1,1]", Error);
}

TEST_CASE("operators give the same results on images with the channels last") {
  checkProperty(150, [] {
    Case c;
    const std::size_t axes = draw(1, 4);
    const int rank = static_cast<int>(axes) + 2;
    const Shape sizes = listOf(axes, 1, 4);
    const Val x = c.tensor(joined({2, 3}, sizes), false);
    const auto conv = [&] { return c.b.op("Conv", {x, c.tensor(joined({4, 3}, Shape(axes, 1)))}); };
    const Val y = conv(), other = oneIn(2) ? conv() : c.tensor(joined({2, 4}, sizes));
    const std::int64_t axis = draw(-rank, rank), keeps = draw(0, 2);
    Ints imageAxes(axes);
    std::iota(imageAxes.begin(), imageAxes.end(), 2);
    const std::array<std::function<NodeRef()>, 11> users{
        [&] {
          return c.b.op("Pad", {y, c.b.ints(listOf(2 * (axes + 2), 0, 3))},
                        {{"mode", std::string(keeps ? "edge" : "constant")}});
        },
        [&] {
          return c.b.op("Resize", {y, c.b.absent(), c.b.absent(), c.b.ints(listOf(axes + 2, 1, 6))},
                        {{"mode", std::string(keeps ? "linear" : "nearest")}});
        },
        [&] {
          return c.b.op("Resize", {y, c.b.absent(), c.b.absent(), c.b.ints({7})},
                        {{"mode", std::string("cubic")}, {"axes", Ints{axis}}});
        },
        [&] { return c.b.op("Concat", {other, y}, {{"axis", axis}}); },
        [&] {
          return c.b.ops(2, operatorNamed("Split"), std::vector<NodeRef>{y}, {{"axis", keeps}})[1];
        },
        [&] { return c.b.op("Where", {c.b.op("Less", {y, other}), c.tensor(sizes), y}); },
        [&] { return y + c.tensor(joined({2, 1, 1}, sizes)); },
        [&] { return c.b.op("ReduceSum", {y, c.b.ints({axis})}, {{"keepdims", keeps}}); },
        [&] { return c.b.op("ReduceMean", {y, c.b.ints(imageAxes)}, {{"keepdims", keeps}}); },
        [&] { return c.b.op("Transpose", {y}, {{"perm", Case::permutation(axes + 2)}}); },
        [&] { return c.b.op("Shape", {y}, {{"start", axis}}); }};
    c.b.output(users[draw(0, 11)]());
    RC_ASSERT(c.differenceFromPlain(1e-5) == "");
  });
}

TEST_CASE("a product takes in its transposes, bias, residual and clamp, unless fusing is off") {
  const NNModule module =
      moduleOf("x f32[N,4]; w f32[5,4]; b f32[5]; r f32[N,5]", "Relu(Gemm(x, w, b, transB=1) + r)");
  CHECK(denseKernelsOf(module) == Names{"Transpose MatMul Add Add Relu"});
  CHECK(denseKernelsOf(module, {.fuse = false}) ==
        Names{"Transpose", "MatMul", "Add", "Add", "Relu"});
}

TEST_CASE("two shifts after a product stay two, as they may be there to round") {
  const NNModule module = moduleOf("x f32[1,1]", "MatMul(x, x) + 12582912 - 12582912");
  CHECK(compile(module).run({{"x", tensor("f32[1,1]", {1.5})}})[0] == tensor("f32[1,1]", {2}));
}

/// Large enough for each kernel to be shared between threads.
NNModule residualBlock(int opset) {
  NNModule module(opset);
  Builder b(module);
  std::uint64_t seed = 0;
  const auto weights = [&](const Shape& shape) {
    return b.constant(randomTensor(DType::Float32, shape, ++seed));
  };
  const Val x = b.input("x", {DType::Float32, {Dim::named("batch"), 4, 20, 20}});
  const Val wide = b.op("Conv", {x, weights({32, 4, 1, 1})});
  const Val y = b.op("Conv", {wide, weights({32, 32, 3, 3})}, {{"pads", Ints(4, 1)}});
  const Val variance = b.constant(TensorData::of(std::vector<float>(32, 4000)));
  const Val normal =
      b.op("BatchNormalization", {y, weights({32}), weights({32}), weights({32}), variance});
  b.output(b.op("MaxPool", {b.op("Relu", {normal + wide})}, {{"kernel_shape", Ints{2, 2}}}));
  return module;
}

TEST_CASE("a residual block is two convolutions at every opset, and is transposed once") {
  for (const int opset : {7, 9, 20}) {
    const NNModule module = residualBlock(opset);
    CHECK(denseKernelsOf(module) ==
          Names{"Conv", "Conv Sub Mul Add Add Relu", "MaxPool", "Transpose"});
  }
}

TEST_CASE("a convolution does the padding before it, if that is with zeros") {
  const auto padded = [](const std::string& how) {
    return denseKernelsOf(moduleOf("x f32[1,2,5,5]; w f32[2,2,3,3]",
                                   "Conv(Pad(Conv(x, w), [0,0,0,0,0,0,1,1]" + how + "), w)"));
  };
  CHECK(padded("") == Names{"Conv", "Conv", "Transpose"});
  CHECK(padded(", mode=\"reflect\"") == Names{"Conv", "Pad", "Conv", "Transpose"});
}

void checkAnyThreads(const NNModule& module) {
  const Feeds feeds = transforms::sampleInputs(module, {.size = 1, .varySizes = false});
  const std::vector<TensorData> alone = compile(module, {.threads = 1}).run(feeds);
  CHECK(difference(alone, evaluate(module, feeds), 1e-4) == "");
  const Executable shared = compile(module, {.threads = 3});
  CHECK(difference(shared.run(feeds), alone) == "");
  Names faults(3);
  {
    std::vector<std::jthread> callers;
    for (std::string& fault : faults)
      callers.emplace_back([&] { fault = difference(shared.run(feeds), alone); });
  }
  CHECK(faults == Names(3));
}

TEST_CASE("products give the same bits on any number of threads, and for many callers at once") {
  checkAnyThreads(residualBlock(20));
  checkAnyThreads(moduleOf("a f32[160,400]; b f32[90,400]", "Gemm(a, b, transB=1)"));
  checkAnyThreads(
      moduleOf("v f32[300]; m f32[300,1100]; w f32[1100]", "MatMul(v, m), MatMul(m, w)"));
  checkAnyThreads(moduleOf("x f32[1,16,24,24]; w f32[24,2,3,3]", "Conv(x, w, group=8)"));
  checkAnyThreads(moduleOf("a f64[600,70]; b f64[70,33]", "MatMul(a, b)"));
}

}  // namespace
}  // namespace nom::test
