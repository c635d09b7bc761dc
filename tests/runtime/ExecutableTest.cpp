#include "nomnigraph/Runtime/Executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <thread>

#include "Models.h"
#include "nomnigraph/Internal/Arena.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

TEST_CASE("dividing integers by zero is an error in a fused model too") {
  const Executable executable = compile(moduleOf("a i32[20]; b i32[20]", "(a + 1) / (b * 0)"));
  CHECK_FAILS(executable.run({{"a", randomTensor(DType::Int32, {20}, 1)},
                              {"b", randomTensor(DType::Int32, {20}, 2)}}),
              "by zero");
}

TEST_CASE("a product of any sizes is the sum of its terms") {
  for (const char* type : {"f32", "f64"}) {
    for (const auto [m, k, n] : {std::array{1, 1, 1}, {7, 257, 17}, {13, 600, 3}, {5, 30, 530}}) {
      const NNModule module =
          moduleOf(fmt::format("a {0}[{1},{2}]; b {0}[{2},{3}]", type, m, k, n), "MatMul(a, b)");
      const Feeds feeds = transforms::sampleInputs(module);
      const std::vector<double> a = feeds.at("a").toDoubles(), b = feeds.at("b").toDoubles(),
                                c = evaluate(module, feeds).front().toDoubles();
      double worst = 0;
      for (int at = 0; at < m * n; ++at) {
        double sum = 0;
        for (int inner = 0; inner < k; ++inner)
          sum += a[at / n * k + inner] * b[inner * n + at % n];
        worst = std::max(worst, std::abs(sum - c[at]));
      }
      CHECK(worst < (type == std::string_view("f32") ? 1e-4 : 1e-12));
    }
  }
}

TEST_CASE("work that is shared between threads gives the results of one") {
  const NNModule module = demo::transformerBlock(100, 64, 2);
  const Feeds feeds = transforms::sampleInputs(module);
  CHECK(difference(compile(module, {.threads = 3}).run(feeds), evaluate(module, feeds), 1e-4) ==
        "");
  const NNModule doubles = moduleOf("a f64[200,200]", "MatMul(a, a)");
  const Feeds square = transforms::sampleInputs(doubles);
  CHECK(difference(compile(doubles, {.threads = 3}).run(square), evaluate(doubles, square),
                   1e-12) == "");

  const NNModule wide = moduleOf("x f32[700,333]; b f32[333]", "Abs(x * b + x) - b");
  const Feeds large = transforms::sampleInputs(wide);
  CHECK(difference(compile(wide, {.threads = 3}).run(large), evaluate(wide, large)) == "");
}

TEST_CASE("many threads run one executable at once, each at its own size") {
  const NNModule module = demo::lstmCell(Dim::named("batch"), 8, 64);
  const Executable executable = compile(module, {.threads = 2});
  Names faults(4);
  {
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < faults.size(); ++index) {
      threads.emplace_back([&, index] {
        const Feeds feeds =
            transforms::sampleInputs(module, {.size = 1 + 150 * static_cast<std::int64_t>(index)});
        const std::vector<TensorData> want = evaluate(module, feeds);
        for (int round = 0; round < 3; ++round)
          faults[index] += difference(executable.run(feeds), want, 1e-5);
      });
    }
  }
  CHECK(faults == Names(4));
}

TEST_CASE("a result outlives its executable, and a later run does not overwrite it") {
  std::vector<TensorData> first;
  {
    const Executable executable = compile(moduleOf("x f32[2]", "x + 1"));
    first = executable.run({{"x", tensor("f32[2]", {1, 2})}});
    executable.run({{"x", tensor("f32[2]", {8, 9})}});
  }
  CHECK(first[0] == tensor("f32[2]", {2, 3}));
}

TEST_CASE("an output that a step only handed on is not overwritten by a later run") {
  const Executable executable = compile(moduleOf("x f32[2]; s i64[1]", "Expand(x + 1, s)"));
  std::vector<TensorData> results;
  for (const double x : {1, 2, 3})
    results.push_back(
        executable.run({{"x", tensor("f32[2]", {x, x})}, {"s", tensor("i64[1]", {2})}})[0]);
  CHECK(results ==
        std::vector{tensor("f32[2]", {2, 2}), tensor("f32[2]", {3, 3}), tensor("f32[2]", {4, 4})});
}

TEST_CASE("inputs of one shape may give a later value another size in each run") {
  const NNModule module = moduleOf(
      "x f32[300]", "ReduceSum(Sqrt(Cast(NonZero(Relu(x)), to=float32) + 1), axes=[0]) * 2");
  const Executable executable = compile(module);
  for (const std::size_t positive : {3U, 300U, 0U, 17U, 300U}) {
    std::vector<float> x(300, -1);
    std::fill_n(x.begin(), positive, 1);
    const Feeds feeds{{"x", TensorData::of(x)}};
    CHECK(difference(executable.run(feeds), evaluate(module, feeds)) == "");
  }
}

TEST_CASE("tensors of any sizes take turns in one block, at the same places in each run") {
  kernels::Arena arena;
  const auto run = [&] {
    arena.grow();
    std::shared_ptr<void> large = arena.take(100'000);
    const std::shared_ptr<void> kept = arena.take(10'000);
    std::vector<void*> places{std::exchange(large, nullptr).get(), kept.get()};
    const std::shared_ptr<void> first = arena.take(40'000), second = arena.take(40'000);
    places.insert(places.end(), {first.get(), second.get()});
    return places;
  };
  run();
  const std::vector<void*> places = run();
  CHECK(places[2] == places[0]);
  CHECK(static_cast<char*>(places[3]) >= static_cast<char*>(places[2]) + 40'000);
  CHECK(places[3] < places[1]);
  CHECK(arena.size() < 112'000);
  CHECK(run() == places);
}

TEST_CASE("tensors that live at once never overlap, and leave no gap when all are gone") {
  kernels::Arena arena;
  for (int run = 0; run < 3; ++run) {
    arena.grow();
    std::mt19937 random(1);
    std::vector<std::pair<std::shared_ptr<void>, std::size_t>> live(100);
    int overwritten = 0;
    for (int step = 0; step < 2000; ++step) {
      const std::size_t index = random() % live.size();
      auto& [memory, size] = live[index];
      const std::string pattern(size, static_cast<char>(index));
      overwritten += memory && std::string_view(static_cast<char*>(memory.get()), size) != pattern;
      memory = arena.take(size = random() % 3000);
      std::fill_n(static_cast<char*>(memory.get()), size, static_cast<char>(index));
    }
    CHECK(overwritten == 0);
    CHECK(arena.holds(live[0].first.get()));
    CHECK(!arena.holds(&overwritten));
  }
  const std::size_t size = arena.size();
  arena.take(size - 512);
  arena.grow();
  CHECK(arena.size() == size);
}

TEST_CASE("a profile counts each byte that a kernel moves once") {
  const NNModule module =
      moduleOf("x f32[10,100]; b f32[50]", "Flatten(Slice(x, [0], [50], [1]) * b + b, axis=0)");
  const std::vector<KernelTime> kernels = compile(module).profile(transforms::sampleInputs(module));
  REQUIRE(kernels.size() == 2);
  CHECK(kernels[0].bytes == 4 * (500 + 50 + 500));
  CHECK(kernels[1].bytes == 0);
}

TEST_CASE("an op statement gives an unknown operator its kernels") {
  const NNModule module = moduleOf("x f32[2]", "acme::Square(x) + 1");
  CHECK_FAILS(compile(module), "cannot run the operator acme::Square");
  const CompileOptions options{.rules = rules::parseRules("op acme::Square(x) = x * x")};
  CHECK(compile(module, options).profile(transforms::sampleInputs(module)).at(0).name == "Mul Add");
  CHECK(compile(module, options).run({{"x", tensor("f32[2]", {2, 3})}})[0] ==
        tensor("f32[2]", {5, 10}));
}

}  // namespace
}  // namespace nom::test
