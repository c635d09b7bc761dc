// Random graphs go through each pipeline, and are held to the plain evaluator.
// NOM_RANDOM_GRAPHS=N tries N of them.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <random>

#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Float16.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace differential {
namespace {

using namespace repr;
using Tensors = std::vector<TensorData>;
using Sizes = std::array<std::int64_t, 3>;

/// {0} and {1} are earlier values. Only an input, {2}, meets a step, as rounding could move any
/// other value across it.
constexpr std::array kForms{"({0} + {1})",
                            "({0} - {1})",
                            "({0} * {1})",
                            "({0} / (Abs({1}) + 1))",
                            "({0} * 1)",
                            "({0} + 0)",
                            "({0} * 0.5)",
                            "({0} * 0)",
                            "({0} / 4)",
                            "(2 - {0})",
                            "Neg({0})",
                            "Abs({0})",
                            "Relu({0})",
                            "Tanh({0})",
                            "Sigmoid({0})",
                            "Erf({0})",
                            "Sin({0})",
                            "Exp(Tanh({0}))",
                            "Sqrt({0} * {0} + 1)",
                            "Log(Abs({0}) + 1)",
                            "Pow({0}, 2)",
                            "({0} * Sigmoid({0}))",
                            "Gelu({0})",
                            "Softplus({0})",
                            "HardSwish({0})",
                            "LeakyRelu({0}, alpha=0.25)",
                            "Clip({0}, -1, 1)",
                            "Max({0}, {1})",
                            "Min({0}, {1})",
                            "Where(Greater({2}, 0), {0}, {1})",
                            "Where(IsNaN({0}), 0, {0})",
                            "({0} * Floor({2}))",
                            "Softmax({0}, axis=-1)",
                            "Softmax({0}, axis=0)",
                            "LogSoftmax({0}, axis=-1)",
                            "ReduceSum({0}, axes=[-1])",
                            "ReduceSum({0}, axes=[0], keepdims=0)",
                            "ReduceSum({0}, keepdims=0)",
                            "ReduceMean({0}, axes=[-1])",
                            "ReduceMax({0}, axes=[0])",
                            "ReduceL2({0}, axes=[-1])",
                            "({0} - ReduceMean({0}, axes=[-1]))",
                            "CumSum({0}, 0)",
                            "Transpose({0})",
                            "Transpose({0}, perm=[1, 0, 2])",
                            "MatMul({0}, {1})",
                            "MatMul({0}, Transpose({1}))",
                            "Unsqueeze({0}, axes=[0])",
                            "Unsqueeze({0}, axes=[-1])",
                            "Flatten({0}, axis=1)",
                            "Reshape({0}, [-1])",
                            "Reshape({0}, Shape({1}))",
                            "Expand({0}, Shape({1}))",
                            "Concat({0}, {1}, axis=0)",
                            "Concat({0}, {1}, axis=-1)",
                            "Slice({0}, [1], [1000], [-1])",
                            "Slice({0}, [-1], [-1000], [0], [-1])",
                            "Slice({0}, [0], [1000], [0], [2])",
                            "Gather({0}, [0, -1], axis=0)",
                            "Gather({0}, 0, axis=-1)",
                            "Pad({0}, [0, 1, 0, 2])",
                            "Tile({0}, [2, 1])",
                            "Trilu({0})"};

Feeds feedsFor(const Sizes& sizes, DType dtype, std::uint64_t seed) {
  const auto [k, n, m] = sizes;
  Feeds feeds;
  for (const auto& [name, shape] : std::map<std::string, Shape>{
           {"a", {n, m}}, {"b", {m}}, {"c", {n, 1}}, {"d", {k, n, m}}, {"e", {}}}) {
    // Both types get the same numbers.
    const TensorData single = randomTensor(DType::Float32, shape, ++seed);
    const std::vector<double> values(single.values<float>().begin(), single.values<float>().end());
    feeds.emplace(name, dtype == DType::Float32 ? single : TensorData::of(shape, values));
  }
  return feeds;
}

Feeds withSpecialValues(Feeds feeds, std::mt19937_64& random) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kSpecial{0.F, -0.F, kInfinity, -kInfinity,
                                std::numeric_limits<float>::quiet_NaN()};
  for (auto& [name, data] : feeds) {
    std::vector<float> values(data.values<float>().begin(), data.values<float>().end());
    if (!values.empty() && random() % 2 == 0)
      values[random() % values.size()] = kSpecial.at(random() % kSpecial.size());
    data = TensorData::of(data.shape(), values);
  }
  return feeds;
}

NNModule graphOf(const std::string& outputs, const char* dtype) {
  return moduleOf(fmt::format("a {0}[N,M]; b {0}[M]; c {0}[N,1]; d {0}[K,N,M]; e {0}[]", dtype),
                  outputs);
}

std::optional<Tensors> unlessRefused(const NNModule& module, const Feeds& feeds) {
  try {
    return evaluate(module, feeds);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Two outputs that have a value where the three sizes differ.
std::string randomOutputs(std::mt19937_64& random) {
  Names values{"a", "b", "c", "d", "e"};
  const Feeds feeds = feedsFor({2, 5, 3}, DType::Float32, 0);
  const auto recent = [&] {
    return values[values.size() - 1 - random() % (random() % 3 == 0 ? values.size() : 3)];
  };
  for (const std::size_t count = 9 + random() % 8; values.size() < count;) {
    const char* form = kForms.at(random() % kForms.size());
    const std::string first = recent(), second = recent();
    const std::string text = fmt::format(fmt::runtime(form), first, second, values[random() % 5]);
    if (text.size() > 500) continue;
    if (errorOf([&] { evaluate(graphOf(text, "f32"), feeds); }) == "(no error)")
      values.push_back(text);
  }
  return values.back() + ", " + values[values.size() - 2];
}

std::vector<double> numbersOf(const Tensors& tensors) {
  std::vector<double> numbers;
  for (const TensorData& each : tensors) {
    for (std::int64_t at = 0; at < each.size(); ++at) numbers.push_back(each.doubleAt(at));
  }
  return numbers;
}

/// The largest difference over the largest size.
double relativeGap(const Tensors& got, const Tensors& want) {
  const std::vector<double> a = numbersOf(got), b = numbersOf(want);
  double gap = 0, size = 1;
  for (std::size_t at = 0; at < b.size(); ++at) {
    if (!std::isfinite(b[at])) continue;
    gap = std::isfinite(a.at(at)) ? std::max(gap, std::abs(a[at] - b[at])) : HUGE_VAL;
    size = std::max(size, std::abs(b[at]));
  }
  return gap / size;
}

Feeds moved(Feeds feeds, const Feeds& direction, double step) {
  for (auto& [name, data] : feeds) {
    std::vector<double> values = numbersOf({data});
    for (std::int64_t at = 0; double& value : values)
      value += step * direction.at(name).doubleAt(at++);
    data = TensorData::of(data.shape(), values);
  }
  return feeds;
}

double dot(const Tensors& a, const Tensors& b) {
  const std::vector<double> left = numbersOf(a), right = numbersOf(b);
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// Holds the slope in one direction to finite differences. False at a kink.
bool checkSlope(const NNModule& wide, const NNModule& joint, const Sizes& sizes,
                std::uint64_t seed) {
  const Feeds at = feedsFor(sizes, DType::Float64, seed);
  const Feeds direction = feedsFor(sizes, DType::Float64, seed + 9);
  Feeds all = at;
  Tensors cotangents, ways;
  for (const TensorData& output : evaluate(wide, at)) {
    cotangents.push_back(randomTensor(DType::Float64, output.shape(), seed + all.size()));
    all.emplace(fmt::format("y{}_grad", cotangents.size() - 1), cotangents.back());
  }
  const auto loss = [&](double step) {
    return dot(evaluate(wide, moved(at, direction, step)), cotangents);
  };
  constexpr double kStep = 1e-6;
  const double ahead = (loss(kStep) - loss(0)) / kStep, behind = (loss(0) - loss(-kStep)) / kStep;
  if (!(std::abs(ahead - behind) < 1e-4 * (1 + std::abs(ahead)))) return false;
  const Tensors results = evaluate(joint, all);
  for (const auto& [name, way] : direction) ways.push_back(way);
  const double slope = dot({results.begin() + 2, results.end()}, ways);
  CHECK(slope == doctest::Approx((ahead + behind) / 2).epsilon(1e-3));
  CHECK(difference(compile(joint, {.threads = 1}).run(all), results, 1e-6) == "");
  return true;
}

struct Counts {
  int values = 0, empty = 0, special = 0, slopes = 0, halves = 0;
};

void checkGraph(std::uint64_t seed, Counts& counts) {
  std::mt19937_64 random(seed);
  const std::string text = randomOutputs(random);
  INFO("seed ", seed, ": ", text);
  const NNModule module = graphOf(text, "f32"), wide = graphOf(text, "f64");
  NNModule optimized = module.copy(), respelled = module.copy();
  // No rule may go round in circles.
  for (const auto& [rule, count] : transforms::optimize(optimized).counts)
    CHECK_MESSAGE((count < 30 || rule == "merge_duplicates" || rule == "dead_code"), rule);
  const int opset = std::array{11, 13, 17, 24}.at(random() % 4);
  Rewriter respelling(respelled);
  transforms::changeOpset(respelling, opset);
  const Executable compiled = compile(module, {.threads = 1});
  const NNModule joint = withGradients(wide);

  const auto small = [&] { return static_cast<std::int64_t>(random() % 4); };
  for (const Sizes& sizes : {Sizes{2, 5, 3}, Sizes{1, 1, 1}, Sizes{small(), small(), small()},
                             Sizes{2, 3, 17 + 8 * small()}}) {
    INFO("sizes ", sizes[0], " ", sizes[1], " ", sizes[2], ", opset ", opset);
    // docs/limits.md has this one, under "Empty tensors".
    if (std::ranges::count(sizes, 0) > 1 && text.find("Reshape") != std::string::npos) continue;
    const Feeds plain = feedsFor(sizes, DType::Float32, seed);
    const std::optional<Tensors> want = unlessRefused(module, plain);
    if (!want) continue;
    // Where float32 itself loses digits, two right answers may differ.
    const double noise = relativeGap(*want, evaluate(wide, feedsFor(sizes, DType::Float64, seed)));
    if (noise > 1e-6) continue;
    for (const Feeds& feeds : {plain, withSpecialValues(plain, random)}) {
      const Tensors expected = evaluate(module, feeds);
      CHECK(difference(evaluate(optimized, feeds), expected, 2e-3) == "");
      CHECK(difference(evaluate(respelled, feeds), expected, 2e-3) == "");
      CHECK(difference(compiled.run(feeds), expected, 2e-3) == "");
      counts.special += std::isfinite(dot(expected, expected)) ? 0 : 1;
    }
    ++counts.values;
    counts.empty += std::ranges::count(sizes, 0) > 0 ? 1 : 0;
    // The largest of no elements is -inf, and 0 times that is no slope.
    if (std::ranges::count(sizes, 0) == 0 || text.find("ReduceMax") == std::string::npos)
      counts.slopes += checkSlope(wide, joint, sizes, seed) ? 1 : 0;
    // An input that float16 rounds up to a whole number has another Floor.
    if (noise > 2e-7 || sizes[2] > 3 || text.find("Floor") != std::string::npos) continue;
    NNModule half = module.copy();
    Rewriter converting(half);
    transforms::convertToFloat16(converting, plain);
    CHECK(relativeGap(evaluate(half, plain), *want) < 0.05);
    ++counts.halves;
  }
}

TEST_CASE("random graphs keep their results through every pipeline") {
  const char* wish = std::getenv("NOM_RANDOM_GRAPHS");
  const int graphs = wish ? std::stoi(wish) : 60;
  Counts counts;
  for (int seed = 0; seed < graphs; ++seed) {
    const std::string error = errorOf([&] { checkGraph(seed, counts); });
    std::mt19937_64 again(seed);
    CHECK_MESSAGE(error == "(no error)", "seed ", seed, ": ", error, " in ", randomOutputs(again));
  }
  // Few cases may be passed over.
  CHECK(counts.values > graphs * 3);
  CHECK(counts.slopes > graphs * 2);
  CHECK(counts.halves > graphs);
  CHECK(counts.special > graphs);
  CHECK(counts.empty > graphs / 4);
}

}  // namespace
}  // namespace differential
}  // namespace nom::test
