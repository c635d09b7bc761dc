// Results on the device, held to the plain evaluator. These run on a real GPU too.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

#include "Harness.h"
#include "Models.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Runtime/Executable.h"
#include "support/RandomGroup.h"

using namespace nom;
using namespace nom::repr;
using namespace nom::test;

namespace {

/// A module, and what it was compiled to.
struct Compared {
  explicit Compared(NNModule source) : module(std::move(source)) {}

  /// Also checks that nothing fell back to the CPU but `onCpu`.
  void check(const Feeds& feeds, double tolerance = 0, const Names& onCpu = {}) const {
    CHECK(difference(executable.run(feeds), evaluate(module, feeds), tolerance) == "");
    Names names;
    for (const KernelTime& kernel : executable.profile(feeds)) {
      if (kernel.device == Device::Cpu && !kernel.isOnSizes) names.push_back(kernel.name);
    }
    CHECK(names == onCpu);
  }
  void checkShapes(const std::vector<Shape>& shapes, double tolerance = 0,
                   const Names& onCpu = {}) const {
    INFO("shapes ", nom::toString(shapes.front()), " to ", nom::toString(shapes.back()));
    check(randomFeeds(module, shapes), tolerance, onCpu);
  }

  NNModule module;
  Executable executable = compile(module, {.device = Device::Cuda});
};

/// Puts each value on its own stretch of one result, by `which`, so that all are in one kernel.
Val selected(Val which, const std::vector<Val>& values) {
  Builder& b = which.builder();
  Val result = values[0];
  for (std::size_t index = 1; index < values.size(); ++index) {
    const Val isThis = b.op("Equal", {which, which.number(static_cast<double>(index))});
    result = b.op("Where", {isThis, values[index], result});
  }
  return result;
}

/// Checks that a module of `selected` results is one kernel, and agrees on each: one a row of x.
void checkSelected(NNModule module, Feeds feeds, double tolerance = 0) {
  const Compared compared(std::move(module));
  CHECK(compared.executable.module().body().operators().size() == 1);
  const Shape shape = feeds.at("x").shape();
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; row < shape[0]; ++row) rows.insert(rows.end(), shape[1], row);
  feeds["which"] = TensorData::of(shape, rows);
  compared.check(feeds, tolerance);
}

/// A matrix that has `row` in each of its rows.
TensorData repeated(const std::string& dtype, const std::vector<double>& row, std::size_t rows) {
  std::vector<double> values;
  for (std::size_t index = 0; index < rows; ++index)
    values.insert(values.end(), row.begin(), row.end());
  return tensor(fmt::format("{}[{},{}]", dtype, rows, row.size()), values);
}

/// Each of these operators on each x, or on each pair of x and y.
void checkOperators(const std::string& dtype, const Names& unary, const Names& binary,
                    const std::vector<double>& values, double tolerance) {
  INFO(dtype);
  NNModule module;
  Builder b(module);
  const Val which = b.input("which", type("i32[K,N]"));
  const Val x = b.input("x", type(dtype + "[K,N]")), y = b.input("y", type(dtype + "[K,N]"));
  const auto likeX = [&](Val value) {
    const DType to = x.type().dtype();
    return value.type().dtype() == to ? value
                                      : b.op("Cast", {value}, {{"to", static_cast<int>(to)}});
  };
  std::vector<Val> results;
  for (const std::string& name : unary) results.push_back(likeX(b.op(name, {x})));
  for (const std::string& name : binary) {
    results.push_back(name == "FMod" ? b.op("Mod", {x, y}, {{"fmod", 1}})
                      : name == "LEFT" || name == "RIGHT"
                          ? b.op("BitShift", {x, y}, {{"direction", name}})
                          : likeX(b.op(name, {x, y})));
  }
  b.output(selected(which, results), "z");
  std::vector<double> xs, ys;
  for (const double first : values) {
    xs.insert(xs.end(), values.size(), first);
    ys.insert(ys.end(), values.begin(), values.end());
  }
  const std::size_t count = results.size();
  checkSelected(std::move(module),
                {{"x", repeated(dtype, xs, count)}, {"y", repeated(dtype, ys, count)}}, tolerance);
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const double kNaN = std::nan("");

}  // namespace

TEST_SUITE_BEGIN("cuda");

TEST_CASE_FIXTURE(OnDevice, "empty, odd and broadcast shapes are indexed rightly") {
  const Compared compared(moduleOf("a f32[...]; b f32[...]; c f32[...]", "a * b + c"));
  for (const std::vector<Shape>& shapes :
       std::vector<std::vector<Shape>>{{{}, {}, {}},
                                       {{0}, {0}, {}},
                                       {{3, 0, 2}, {1, 2}, {3, 1, 1}},
                                       {{1}, {1, 1}, {}},
                                       {{5}, {5}, {5}},
                                       {{1024}, {}, {1024}},
                                       {{257, 36}, {36}, {257, 1}},
                                       {{41, 37}, {41, 1}, {37}},
                                       {{65539}, {65539}, {1}},
                                       {{2, 1, 2, 1, 2, 1, 2, 1}, {3, 1, 3, 1, 3, 1, 4}, {}}}) {
    compared.checkShapes(shapes);
  }

  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    Shape whole(random() % 6);
    for (std::int64_t& size : whole) size = std::array{1, 2, 3, 4, 5, 8}[random() % 6];
    std::vector<Shape> shapes(3, whole);
    for (Shape& shape : shapes) {
      for (std::int64_t& size : shape) size = random() % 3 == 0 ? 1 : size;
      if (!shape.empty() && random() % 3 == 0) shape.erase(shape.begin());
    }
    compared.checkShapes(shapes);
  }

  // The product has more axes than a kernel has room for; those of the sum merge.
  compared.checkShapes({{2, 1, 2, 1, 2, 1, 2, 1, 2}, {2, 1, 2, 1, 2, 1, 2, 1}, {}}, 0, {"Mul"});
  CHECK_FAILS(compared.executable.run(randomFeeds(compared.module, {{2}, {3}, {}})), "Mul");
}

TEST_CASE_FIXTURE(OnDevice, "the parts of a split are read in place, however they are aligned") {
  NNModule module;
  Builder b(module);
  const std::vector<NodeRef> operands{b.input("x", type("f32[N,18]")), b.ints({1, 8, 8, 1})};
  const std::vector<NodeRef> parts = b.ops(4, operatorNamed("Split"), operands, {{"axis", 1}});
  b.output(Val(b, parts[1]) * parts[0] - Val(b, parts[2]) * parts[3], "y");
  const Compared uneven(std::move(module));
  for (const std::int64_t rows : {0, 1, 2, 701}) uneven.checkShapes({{rows, 18}});

  const Compared gates(lstmGates(DType::Float32));
  for (const std::int64_t width : {1, 2, 4, 7, 64})
    gates.checkShapes({{33, 4 * width}, {33, width}}, 4e-6);
}

TEST_CASE_FIXTURE(OnDevice, "a row is reduced by a warp, and a long one by a block") {
  const Compared compared(
      moduleOf("x f32[N,M]; w f32[M]; s f32[N,1]", "LayerNormalization(Softmax(x * s), w)"));
  CHECK(compared.executable.module().body().operators().size() == 1);
  for (const auto& [rows, length] :
       {std::pair{0, 4}, {1, 1}, {19, 5}, {3, 33}, {2, 1024}, {3, 1025}, {2, 2052}})
    compared.checkShapes({{rows, length}, {length}, {rows, 1}}, 1e-4);

  const Compared extremes(
      moduleOf("x f16[N,M]", "ReduceMax(x, axes=[1]) - ReduceMin(x, axes=[1])"));
  extremes.check({{"x", tensor("f16[3,3]", {1, kNaN, 2, -1, -5, -2, 0, -kInfinity, 3})}});
  extremes.checkShapes({{2, 1500}});
}

TEST_CASE_FIXTURE(OnDevice, "random groups with views and reductions equal the plain evaluator") {
  // Each kernel takes a second to compile.
  for (std::uint64_t seed = 0; seed < (testsRealGpu() ? 100 : 3); ++seed) {
    const RandomGroup group(seed, seed % 2 == 0 ? DType::Float32 : DType::Float64,
                            RandomGroup::Kind::Sums);
    INFO(show(group.module));
    CHECK(difference(compile(group.module, {.device = Device::Cuda}).run(group.feeds),
                     evaluate(group.module, group.feeds), 1e-4) == "");
  }
}

TEST_CASE_FIXTURE(OnDevice, "64-bit indices give the same results") {
  const NNModule module = moduleOf("a f32[...]; b f32[...]; c f32[...]", "a * b + c");
  NNModule fused = module.copy();
  compilePipeline({.device = Device::Cuda}).run(fused);
  const auto backend = kernels::cudaBackend(0);
  const kernels::Schedule schedule(fused, backend.get());
  const std::int64_t before = testsRealGpu() ? 0 : standInCountsNow().wideLaunches;
  for (const std::vector<Shape>& shapes : std::vector<std::vector<Shape>>{
           {{9, 31, 36}, {36}, {31, 1}}, {{41, 37}, {41, 1}, {37}}, {{65539}, {65539}, {}}}) {
    const Feeds feeds = randomFeeds(module, shapes);
    CHECK(difference(schedule.run(feeds, {}), evaluate(module, feeds)) == "");
  }
  if (!testsRealGpu()) CHECK(standInCountsNow().wideLaunches - before == 4);
}

TEST_CASE_FIXTURE(OnDevice,
                  "a result may have more than 2^32 elements" * doctest::skip(!testsRealGpu())) {
  const NNModule module = moduleOf("a u8[N,1]; b u8[M]", "a + b");
  constexpr std::int64_t kRows = 65537, kColumns = 65552;
  const Feeds feeds = randomFeeds(module, {{kRows, 1}, {kColumns}});
  const TensorData sum = compile(module, {.device = Device::Cuda}).run(feeds)[0];
  std::int64_t wrong = 0;
  for (std::int64_t index = sum.size() - 1; index >= 0; index -= 4099) {
    if (sum.intAt(index) !=
        feeds.at("a").intAt(index / kColumns) + feeds.at("b").intAt(index % kColumns))
      ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE_FIXTURE(OnDevice, "every scalar operation agrees with the CPU, on special values too") {
  const std::vector<double> reals{0,   -0.0, 1,     -1,   0.5,       -2.5,       3.5, 0.1,
                                  -20, 90,   1e-40, kNaN, kInfinity, -kInfinity, 2,   -0.75};
  checkOperators("f32",
                 {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp",
                  "Log", "Sigmoid", "Sin", "Sinh", "Softplus", "Tan", "Tanh"},
                 {"Pow"}, reals, 2e-6);
  checkOperators("f32", {"Abs", "Ceil", "Floor", "IsNaN", "Neg", "Relu", "Round", "Sign", "Sqrt"},
                 {"Add", "Sub", "Mul", "Div", "FMod", "Max", "Min", "Equal", "Less", "LessOrEqual",
                  "Greater", "GreaterOrEqual"},
                 reals, 0);
  checkOperators("f64", {"Erf", "Sigmoid", "Sqrt"}, {"Div"}, reals, 1e-14);
  checkOperators(
      "i32", {"Abs", "Neg", "Sign", "BitwiseNot", "Relu"},
      {"Add", "Sub", "Mul", "Pow", "Max", "Less", "BitwiseAnd", "BitwiseOr", "BitwiseXor"},
      {0, 1, -1, 2, -7, 31, INT32_MAX, INT32_MIN}, 0);
  checkOperators("u8", {}, {"Add", "Mul", "LEFT", "RIGHT"}, {0, 1, 7, 8, 9, 128, 200, 255}, 0);
  checkOperators("bool", {"Not"}, {"And", "Or", "Xor", "Equal"}, {0, 1, 1, 0}, 0);
}

TEST_CASE_FIXTURE(OnDevice, "16-bit floats compute in float, and round after each operator") {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Compared compared(
        moduleOf(fmt::format("x {0}[N]; y {0}[N]", toString(dtype)), "x * y + x / 3"));
    std::vector<std::uint16_t> bits(1 << 16);
    std::iota(bits.begin(), bits.end(), 0);
    const TensorData every = TensorData::copyOf(dtype, {1 << 16}, std::as_bytes(std::span(bits)));
    compared.check({{"x", every}, {"y", randomTensor(dtype, {1 << 16}, 1)}});
    compared.checkShapes({{13}, {13}});
  }
}

TEST_CASE_FIXTURE(OnDevice, "casts round once, and stop at the limits") {
  NNModule module;
  Builder b(module);
  const Val which = b.input("which", type("i32[K,N]")), x = b.input("x", type("f64[K,N]"));
  const auto cast = [&](Val value, DType to) {
    return b.op("Cast", {value}, {{"to", static_cast<int>(to)}});
  };
  std::vector<Val> results;
  using enum DType;
  for (const DType to :
       {Float16, BFloat16, Float32, Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64})
    results.push_back(cast(cast(x, to), Float64));
  results.push_back(cast(cast(cast(cast(x, Int32), Float16), BFloat16), Float64));
  b.output(selected(which, results), "y");
  // The first four lie beside a tie of 16 bits, where rounding to float would put them on it.
  const std::vector<double> values{1 + 0x1p-11 + 0x1p-40,
                                   -1 - 0x1p-8 - 0x1p-40,
                                   1 + 0x3p-11 - 0x1p-40,
                                   1 + 0x3p-8 - 0x1p-40,
                                   0,
                                   -0.9,
                                   65519.9,
                                   65520,
                                   1e-7,
                                   1e-40,
                                   1e-300,
                                   300.5,
                                   -129,
                                   4e9,
                                   1e19,
                                   -1e19,
                                   1e300,
                                   kInfinity,
                                   -kInfinity,
                                   kNaN};
  checkSelected(std::move(module), {{"x", repeated("f64", values, results.size())}});
}

TEST_CASE_FIXTURE(OnDevice, "constants in a kernel keep their bits") {
  NNModule module;
  Builder b(module);
  const Val which = b.input("which", type("i32[K]"));
  std::vector<Val> floats, doubles, integers;
  for (const double value : {0.1, -0.0, 16777216.0, 1e30, 1e-42, 1e-310, -kInfinity, kNaN}) {
    floats.push_back(b.constant(TensorData::scalar(DType::Float32, value)));
    doubles.push_back(b.constant(TensorData::scalar(DType::Float64, value)));
  }
  for (const std::int64_t value : {INT64_MIN, INT64_MAX, -7L, (1L << 53) + 1})
    integers.push_back(b.constant(TensorData::integerScalar(DType::Int64, value)));
  b.output(selected(which, floats), "floats");
  b.output(selected(which, doubles), "doubles");
  const Val integer = selected(which, integers);
  b.output(integer / -1.0 + b.op("Mod", {integer, integer.number(5)}), "integers");
  const Feeds feeds{{"which", tensor("i32[8]", {0, 1, 2, 3, 4, 5, 6, 7})}};
  CHECK(compile(module, {.device = Device::Cuda}).run(feeds) == evaluate(module, feeds));
}

TEST_CASE_FIXTURE(OnDevice, "bytes go sixteen to a pack") {
  const Compared compared(moduleOf("a u8[N,1]; b u8[M]", "a + b"));
  for (const std::int64_t columns : {15, 16, 24, 48}) compared.checkShapes({{700, 1}, {columns}});
}

TEST_CASE_FIXTURE(OnDevice, "the largest group that fusion makes fits in a kernel's arguments") {
  NNModule module;
  Builder b(module);
  Val sum = b.input("x0", Type(DType::Float64));
  for (int index = 1; index < 31; ++index)
    sum = sum - b.input(fmt::format("x{}", index), Type(DType::Float64));
  b.output(sum, "y");
  std::vector<Shape> shapes(31, {3, 6});
  shapes[7] = {3, 1};
  shapes[30] = {2, 1, 6};
  Compared(std::move(module)).checkShapes(shapes);
}

TEST_CASE_FIXTURE(OnDevice, "matrix products of every shape and floating type go to cuBLAS") {
  const std::vector<std::pair<std::string, double>> types{
      {"f32", 1e-4}, {"f64", 1e-12}, {"f16", 2e-3}, {"bf16", 1e-2}};
  for (const auto& [dtype, tolerance] : types) {
    INFO(dtype);
    const Compared compared(moduleOf(fmt::format("a {0}[...]; b {0}[...]", dtype), "MatMul(a, b)"));
    for (const std::vector<Shape>& shapes :
         std::vector<std::vector<Shape>>{{{3, 5}, {5, 7}},
                                         {{5}, {5}},
                                         {{5}, {2, 5, 3}},
                                         {{2, 3, 5}, {5}},
                                         {{4, 3, 5}, {5, 2}},
                                         {{3, 5}, {4, 5, 2}},
                                         {{2, 3, 4, 5}, {2, 3, 5, 6}},
                                         {{2, 1, 4, 5}, {3, 5, 6}},
                                         {{3, 2, 4, 5}, {3, 1, 5, 6}},
                                         {{3, 0}, {0, 2}},
                                         {{0, 5}, {5, 2}},
                                         {{0, 3, 5}, {5, 2}},
                                         {{64, 128}, {128, 32}}}) {
      compared.checkShapes(shapes, tolerance);
    }
    CHECK_FAILS(compared.executable.run(randomFeeds(compared.module, {{2, 3}, {4, 5}})), "MatMul");
  }
  Compared(moduleOf("a f32[N,1,2]; b f32[N,2,1]", "MatMul(a, b)"))
      .checkShapes({{65540, 1, 2}, {65540, 2, 1}}, 1e-5);
  Compared(moduleOf("a i32[3,3]", "MatMul(a, a)")).checkShapes({{3, 3}}, 0, {"MatMul"});
}

TEST_CASE_FIXTURE(OnDevice, "a loop carries values on the device, and reads its condition back") {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", type("f32[]"));
  const std::vector<NodeRef> operands{b.absent(), b.op("Less", {x, x.number(100)}), x};
  const NodeRef loop = b.begin(operatorNamed("Loop"), operands);
  Builder body = b.addBlock(loop, "body");
  body.input("trip", type("i64[]"));
  body.input("goes_on", type("bool[]"));
  const Val next = body.input("carried", type("f32[]")) * 2.0;
  body.output(body.op("Less", {next, next.number(100)}));
  body.output(next);
  body.output(next);
  for (const NodeRef result : b.finish(loop, 2)) b.output(result);
  const Compared compared(std::move(module));
  for (const double start : {3, 300}) compared.check({{"x", tensor("f32[]", {start})}});
}

TEST_CASE_FIXTURE(OnDevice, "many threads share one executable and its pool") {
  set("NOM_CUDA_POOL", "1");
  const Compared compared(demo::lstmCell(Dim::named("N"), 6, 8));
  std::vector<std::string> differences(4);
  std::vector<std::thread> threads;
  for (std::int64_t batch = 1; std::string & found : differences) {
    threads.emplace_back([&compared, &found, batch] {
      const Feeds feeds = randomFeeds(compared.module, {{batch, 6}, {batch, 8}, {batch, 8}});
      const std::vector<TensorData> want = evaluate(compared.module, feeds);
      for (int round = 0; round < 20; ++round)
        found += difference(compared.executable.run(feeds), want, 1e-5);
    });
    ++batch;
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(differences == Names(4));
}

TEST_CASE_FIXTURE(OnDevice, "a model may go back and forth between the device and the CPU") {
  set("NOM_CUDA_POOL", "1");
  const Compared compared(moduleOf(
      "x f32[N,6]",
      "Tanh(Det(MatMul(Tanh(x), Reshape(Tanh(x), [6, -1])))), Reshape(Tanh(x), [3, -1]), x"));
  for (const std::int64_t rows : {1, 3}) compared.checkShapes({{rows, 6}}, 1e-4, {"Det", "Tanh"});
  CHECK(compared.executable.leftToCpu() == Names{"Det", "Tanh"});
}

TEST_SUITE_END();
