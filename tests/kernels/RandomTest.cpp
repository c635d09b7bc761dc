#include <numeric>

#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Passes.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

TEST_CASE("random operators have the mean and the variance that they should") {
  for (const auto& [expression, mean, variance] : {
           std::tuple{"RandomNormal(shape=[20000], mean=1.0, scale=2.0)", 1.0, 4.0},
           {"RandomNormalLike(Expand(x, [20000]))", 0.0, 1.0},
           {"RandomUniform(shape=[20000], low=1.0, high=7.0)", 4.0, 3.0},
           {"RandomUniformLike(Expand(x, [20000]))", 0.5, 1.0 / 12},
           {"Bernoulli(Expand(x, [20000]))", 0.25, 0.1875},
           {"Multinomial(Reshape(Log(x * [1, 0, 3]), [1, 3]), sample_size=20000)", 1.5, 0.75},
       }) {
    INFO(std::string(expression));
    const std::vector<double> drawn = compile(moduleOf("x f32[]", expression))
                                          .run({{"x", tensor("f32[]", {0.25})}})
                                          .front()
                                          .toDoubles();
    const double found = std::reduce(drawn.begin(), drawn.end()) / 20000;
    CHECK(found == doctest::Approx(mean).epsilon(0.02));
    CHECK(std::inner_product(drawn.begin(), drawn.end(), drawn.begin(), 0.0) / 20000 -
              found * found ==
          doctest::Approx(variance).epsilon(0.03));
  }
}

TEST_CASE("a seed decides the random numbers, and the optimiser neither folds nor merges them") {
  repr::NNModule module =
      moduleOf("x f32[8]", "x + RandomNormal(shape=[8]), x + RandomNormal(shape=[8])");
  transforms::optimize(module);
  CHECK(operatorNames(module) == Names{"RandomNormal", "Add", "RandomNormal", "Add"});
  const auto with = [&](std::uint64_t seed) {
    return compile(module, {.seed = seed}).run({{"x", randomTensor(DType::Float32, {8}, 1)}});
  };
  CHECK(difference(with(1), with(1)) == "");
  CHECK(difference(with(1), with(2)) != "");
  CHECK(difference(with(1)[0], with(1)[1]) != "");
}

}  // namespace
}  // namespace nom::test
