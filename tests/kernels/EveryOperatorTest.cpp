#include <cmath>
#include <numeric>
#include <random>

#include "KnownValues.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::test {
namespace {

TEST_CASE("each operator gives its known values: plain, compiled, and after a round trip") {
  for (const KnownValue& known : knownValues()) {
    INFO(std::string(known.expression));
    const repr::NNModule module = known.module();
    const Feeds feeds = known.feeds();
    const TensorData want = tensor(known.type, known.elements);
    CHECK(difference(evaluate(module, feeds).front(), want, 1e-5) == "");
    const repr::NNModule read = converters::parseOnnx(converters::serializeOnnx(module));
    CHECK(difference(compile(read, {.threads = 1}).run(feeds).front(), want, 1e-5) == "");
  }
}

TEST_CASE("no standard operator, and none of ONNX Runtime's, lacks a known value") {
  // An expression cannot spell these, or not at the newest opset. Other tests have them.
  std::set<std::string> covered{"Constant",    "If",      "Loop",    "Scan",
                                "SequenceMap", "Scatter", "Upsample"};
  for (const KnownValue& known : knownValues()) {
    for (const std::string& name : operatorNames(known.module())) covered.insert(name);
  }
  for (const auto& def : repr::Registry::standard().operators()) {
    const bool isCurrentContrib = def->has(repr::Trait::Contrib) && !def->isOutdated();
    if ((def->isStandard() || isCurrentContrib) && !def->has(repr::Trait::Random))
      CHECK_MESSAGE(covered.contains(def->name), def->name);
  }
}

/// Operands of about the right shape, some with wild elements.
Feeds spoiled(Feeds feeds, std::mt19937_64& random) {
  const std::vector<double> floats{NAN, HUGE_VAL, -HUGE_VAL, 0, 1e30, -1e30, 7, -3},
      integers{-1, -9, 0, 1, 2, 3, 100, 2147483647, -2147483648.0};
  for (auto& [name, data] : feeds) {
    Shape shape = data.shape();
    if (random() % 12 == 0) shape.resize(random() % 5, 1);
    if (!shape.empty() && random() % 5 == 0)
      shape[random() % shape.size()] = static_cast<std::int64_t>(random() % 5);
    if (shape != data.shape()) data = randomTensor(data.dtype(), shape, random());
    if (sizeOf(data.dtype()) == 1 || random() % 3 != 0) continue;
    std::vector<double> values = data.toDoubles();
    const std::vector<double>& wild = isFloating(data.dtype()) ? floats : integers;
    for (double& each : values) each = random() % 3 == 0 ? wild[random() % wild.size()] : each;
    data = tensor(toString(data), values);
  }
  return feeds;
}

// The sanitizers watch this for reads out of bounds.
TEST_CASE("random operands give the same result plain and compiled, or an error in both") {
  std::mt19937_64 random(1);
  int ran = 0, refused = 0;
  for (const KnownValue& known : knownValues()) {
    for (int round = 0; known.inputs && round < 8; ++round) {
      const Feeds feeds = spoiled(known.feeds(), random);
      const std::string inputs = join(
          feeds, "; ", [](const auto& feed) { return feed.first + " " + toString(feed.second); });
      INFO(std::string(known.expression), " on ", inputs);
      const auto shapeBy = [&](bool compiles) {
        try {
          const repr::NNModule module = moduleOf(inputs, known.expression, repr::kNewestOpset);
          return toString(
              (compiles ? compile(module, {.threads = 1}).run(feeds) : evaluate(module, feeds))
                  .front());
        } catch (const Error&) {
          return std::string();
        }
      };
      const std::string plain = shapeBy(false);
      CHECK(shapeBy(true) == plain);
      ++(plain.empty() ? refused : ran);
    }
  }
  CHECK(ran > 200);
  CHECK(refused > 50);
}

TEST_CASE("the gradients through composites agree with finite differences") {
  int checked = 0;
  for (const KnownValue& known : knownValues()) {
    const std::string_view text = known.expression;
    // A quantiser has its straight-through gradient, and Round has jumps.
    const bool isSmooth = text.find("Quantize") == text.npos && text.find("Round") == text.npos;
    if (!known.inputs || known.type[0] != 'f' || !isSmooth ||
        !std::string_view(known.inputs).substr(2).starts_with("f32"))
      continue;
    INFO(std::string(text));
    const repr::NNModule joint =
        withGradients(known.module(), {.wrt = {std::string(known.inputs, 1)}});
    Feeds feeds = known.feeds();
    const Shape shape = type(known.type).staticShape().value();
    const TensorData weights = feeds["y0_grad"] = randomTensor(DType::Float32, shape, 1);
    TensorData& x = feeds.at(std::string(known.inputs, 1));
    const std::vector<double> start = x.toDoubles(),
                              along = randomTensor(DType::Float32, x.shape(), 2).toDoubles();
    const auto dot = [](const TensorData& a, const std::vector<double>& b) {
      return std::inner_product(b.begin(), b.end(), a.toDoubles().begin(), 0.0);
    };
    const double slope = dot(evaluate(joint, feeds).back(), along);
    const auto movedBy = [&](double step) {
      std::vector<double> values = start;
      for (std::size_t at = 0; at < values.size(); ++at) values[at] += step * along[at];
      x = tensor(toString(x), values);
      return dot(evaluate(joint, feeds).front(), weights.toDoubles());
    };
    CHECK(slope == doctest::Approx((movedBy(1e-3) - movedBy(-1e-3)) / 2e-3).epsilon(5e-3));
    ++checked;
  }
  CHECK(checked > 45);
}

}  // namespace
}  // namespace nom::test
