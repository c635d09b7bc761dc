#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <random>
#include <set>
#include <sstream>

#include "DotText.h"
#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Transformations/Explain.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using converters::outline;

struct Residual {
  /// The hidden size of each layer.
  std::vector<std::int64_t> widths;
  bool isNamed = false;
  /// The mask is cut to a size that is read inside the first layer.
  bool hasDetour = false;
  std::function<double(std::size_t)> scaleOf = [](std::size_t) { return 0.5; };
};

/// An embedding, layers of `x + Softmax(x @ up * scale + mask) @ down`, and a head.
NNModule residual(const Residual& how) {
  NNModule module;
  Builder b(module);
  std::string scope = "/net/embed";
  unsigned seed = 0;
  const auto op = [&](const char* name, const std::vector<NodeRef>& operands) {
    const NodeRef result = b.op(name, operands);
    if (how.isNamed)
      nn::get<NeuralNetOperator>(nn::getProducer(result))
          ->setLabel(fmt::format("{}/{}_{}", scope, name, ++seed));
    return result;
  };
  const auto weight = [&](std::int64_t rows, std::int64_t columns) {
    return b.constant(randomTensor(DType::Float32, {rows, columns}, ++seed));
  };
  NodeRef x = op("MatMul", {b.input("x", type("f32[N,8]")), weight(8, 16)});
  NodeRef mask = op("Neg", {b.input("mask", type("f32[N,1]"))});
  for (std::size_t layer = 0; layer < how.widths.size(); ++layer) {
    scope = fmt::format("/net/blocks.{}", layer);
    const NodeRef up = op("MatMul", {x, weight(16, how.widths[layer])});
    if (how.hasDetour && layer == 0) mask = op("Expand", {mask, op("Shape", {up})});
    const NodeRef scores = op("Add", {Val(b, up) * how.scaleOf(layer), mask});
    x = op("Add", {x, op("MatMul", {op("Softmax", {scores}), weight(how.widths[layer], 16)})});
  }
  scope = "/net/head";
  b.output(op("MatMul", {x, weight(16, 4)}), "y");
  return module;
}

std::vector<std::size_t> stacksOf(const NNModule& module) {
  std::vector<std::size_t> counts;
  for (const converters::OutlinePart& part : outline(module)) {
    if (part.layers > 0) counts.push_back(part.layers);
  }
  return counts;
}

bool drawsCycle(const std::string& dot) {
  std::set<std::pair<int, int>> edges;
  std::istringstream lines(dot);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t arrow = line.find(" -> n");
    if (arrow != std::string::npos && line.starts_with("  n"))
      edges.emplace(std::stoi(line.substr(3)), std::stoi(line.substr(arrow + 5)));
  }
  REQUIRE(!edges.empty());
  const auto endsNowhere = [&](const auto& edge) {
    const auto next = edges.lower_bound({edge.second, 0});
    return next == edges.end() || next->first != edge.second;
  };
  for (auto last = edges.begin(); (last = std::ranges::find_if(edges, endsNowhere)) != edges.end();)
    edges.erase(last);
  return !edges.empty();
}

TEST_CASE("layers that repeat are drawn once with their count, with or without names") {
  for (const bool isNamed : {false, true}) {
    for (const bool hasDetour : {false, true}) {
      const NNModule module = residual({std::vector<std::int64_t>(30, 32), isNamed, hasDetour});
      const std::string dot = converters::drawModel(module);
      CHECK_HAS(dot, isNamed ? "blocks.0 to blocks.29  × 30" : "layer  × 30");
      CHECK(countOf(dot, "<b>Softmax") == 1);
      CHECK(countOf(dot, "<b>MatMul") == 4);
      CHECK(countOf(dot, "differs") == 0);
      // From the input through eight operators to the output.
      CHECK(countOf(dot, "penwidth=\"1.6\"") == 9);
      CHECK(countOf(converters::drawModel(module, {.whole = true}), "<b>Softmax") == 30);
    }
  }
}

TEST_CASE("layers that differ are shown as differing") {
  CHECK(stacksOf(residual({{32, 32, 32, 32, 24, 64, 64, 64, 64, 64}})) ==
        std::vector<std::size_t>{4, 5});
  CHECK(stacksOf(residual({{20, 24, 28, 32, 36, 40}})).empty());
  const NNModule scaled =
      residual({.widths = std::vector<std::int64_t>(6, 32),
                .scaleOf = [](std::size_t layer) { return layer == 4 ? 3.0 : 0.5; }});
  CHECK(countOf(converters::drawModel(scaled), "differs between layers") == 1);
}

TEST_CASE("an outline counts the operators, parameters and multiply-adds of each part") {
  const auto parts = outline(residual({std::vector<std::int64_t>(5, 32)}));
  CHECK(parts[0].operators == 3 + 5 * 6);
  CHECK(parts[0].parameters == 8 * 16 + 5 * 2 * 16 * 32 + 16 * 4);
  CHECK(parts[0].multiplyAdds == doctest::Approx(parts[0].parameters));
  const auto stack = std::ranges::find(parts, 5, &converters::OutlinePart::layers);
  REQUIRE(stack != parts.end());
  CHECK(stack->operators == 5 * 6);
  CHECK(stack->parameters == 5 * 2 * 16 * 32);
}

TEST_CASE("a collapsed scope counts every layer of a stack inside it") {
  NNModule module;
  Builder b(module);
  NodeRef value = b.input("x", type("f32[2]"));
  for (int index = 0; index < 40 * 30; ++index) {
    const int part = index / 30;
    value = b.op("Elu", {value}, {{"alpha", 2.0 + 2 * part + index % 2}});
    nn::get<NeuralNetOperator>(nn::getProducer(value))
        ->setLabel(fmt::format("/part.{}/op_{}", part, index));
  }
  b.output(value);
  CHECK(countOf(converters::drawModel(module), ">30 operators<") == 40);
}

TEST_CASE("collapsing never makes a cycle, however scopes interleave") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    NNModule module;
    Builder b(module);
    std::vector<NodeRef> values{b.input("x", type("f32[2]"))};
    const auto recent = [&] {
      return values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 5)];
    };
    for (unsigned index = 0; index < 20 + 4 * seed; ++index) {
      values.push_back(b.op(random() % 2 == 0 ? "Add" : "Mul", {recent(), recent()}));
      const std::size_t outer = index / 16 + random() % 2, inner = random() % 3;
      nn::get<NeuralNetOperator>(nn::getProducer(values.back()))
          ->setLabel(fmt::format("/a{}/b{}/op_{}", outer, inner, index));
    }
    b.output(values.back());
    for (const int depth : {0, 1, 2})
      CHECK(!drawsCycle(converters::drawModel(module, {.collapse = depth})));
  }
}

TEST_CASE("a large graph without structure gives a few runs in a row, and no tangle") {
  std::mt19937 random(1);
  NNModule module;
  Builder b(module);
  std::vector<NodeRef> values{b.input("x", type("f32[2]"))};
  while (values.size() < 3000)
    values.push_back(
        b.op(random() % 2 == 0 ? "Add" : "Mul", {values.back(), values[random() % values.size()]}));
  b.output(values.back());
  std::string note;
  const std::string dot =
      converters::drawModel(module, {.onCollapse = [&](std::string_view text) { note = text; }});
  CHECK(countOf(dot, " operators<") == 24);
  CHECK_HAS(note, "edges that skip runs are left out");
  CHECK(countOf(dot, " -> ") < 75);
}

TEST_CASE("the culprit of a near miss is the operator at fault") {
  const auto culpritOf = [](const char* rule) {
    NNModule module = moduleOf("x f32[2,4]", "Relu(Softmax(Tanh(x) / 4, axis=0))");
    const auto misses = rules::explain(module, rules::parseRules(rule), "r");
    return std::string(nn::getName(misses.at(0).places.at(0).culprit));
  };
  CHECK(culpritOf("rule r: Relu(Softmax(Tanh(x) / 8, axis=0)) => x") == "Div");
  CHECK(culpritOf("rule r: Relu(Softmax(Tanh(x) / 4, axis=1)) => x") == "Softmax");
  CHECK(culpritOf("rule r: Relu(Softmax(Tanh(x) / 4, axis=a)) => x if a == 1") == "Softmax");
  CHECK(culpritOf("rule r: Relu(Softmax(Sin(x) / 4, axis=0)) => x") == "Tanh");
}

}  // namespace
}  // namespace nom::test
