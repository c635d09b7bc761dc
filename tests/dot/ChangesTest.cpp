// Pictures of what a rule matches, of what differs between two models, and of each rewrite.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Transformations/Rules.h"
#include "support/Branching.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using converters::drawDiff;

constexpr const char* kInputs = "x f32[4,4]; z f32[4,4]";

std::string counts(const converters::DiffPicture& diff) {
  return fmt::format("-{} +{} ~{}", diff.removed, diff.added, diff.changed);
}

converters::DiffPicture diffOf(const char* before, const char* after) {
  return drawDiff(moduleOf(kInputs, before), moduleOf(kInputs, after));
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_CASE("a diff tells what was removed, added and changed") {
  const auto swish =
      diffOf("Exp(Abs(Cos(Sin(Sigmoid(x) * z))))", "Exp(Abs(Cos(Sin(Relu(x) * z))))");
  CHECK(counts(swish) == "-1 +1 ~0");
  for (const char* part : {"<b>− Sigmoid", "<b>+ Relu", "<b>Mul", "<b>unchanged", ">4 operators<"})
    CHECK_HAS(swish.dot, part);

  const auto axis = diffOf("Softmax(x, axis=0) * 2", "Softmax(x, axis=1) * 3");
  CHECK(counts(axis) == "-0 +0 ~2");
  for (const char* part : {"− axis=0", "+ axis=1", "− B: 2", "+ B: 3"}) CHECK_HAS(axis.dot, part);

  CHECK(counts(diffOf("Exp(x) - Abs(z)", "Abs(z) - Exp(x)")) == "-0 +0 ~1");
  CHECK(counts(diffOf("Sum(x, z)", "Sum(x, z, z)")) == "-0 +0 ~1");
  CHECK(counts(diffOf("Sin(Tanh(Cos(x)))", "Exp(Tanh(Abs(x)))")) == "-2 +2 ~0");
  CHECK(counts(diffOf("Neg(x)", "Neg(x), Abs(z)")) == "-0 +2 ~0");
  CHECK(counts(drawDiff(moduleOf("x f32[2]", "Neg(x)"), moduleOf("x f32[3]", "Neg(x)"))) ==
        "-0 +0 ~1");
  CHECK(counts(drawDiff(branchInLoop(), branchInLoop())) == "-0 +0 ~0");
}

TEST_CASE("a diff sees one other element of a weight") {
  const auto withLast = [](double last) {
    NNModule module;
    Builder b(module);
    b.output(b.input("x", type("f32[9]")) *
             b.constant(tensor("f32[9]", {1, 2, 3, 4, 5, 6, 7, 8, last})));
    return module;
  };
  CHECK(counts(drawDiff(withLast(9), withLast(9))) == "-0 +0 ~0");
  CHECK_HAS(drawDiff(withLast(9), withLast(0)).dot, "~ B: f32[9], other values");
}

/// The graph that `seed` stands for, with names and an order of operators that `order` decides.
/// Operator number `odd` is a Cos.
NNModule randomGraph(unsigned seed, unsigned order, std::size_t odd = 0) {
  constexpr std::size_t kCount = 30;
  std::mt19937 random(seed), shuffle(order);
  std::vector<std::array<std::size_t, 3>> plans(kCount);
  for (std::size_t index = 1; index < kCount; ++index)
    plans[index] = {random() % 3, random() % index, random() % index};
  NNModule module;
  Builder b(module);
  std::vector<NodeRef> values(kCount);
  values[0] = b.input(fmt::format("in{}", order), type("f32[2]"));
  while (std::ranges::count(values, NodeRef()) > 0) {
    const std::size_t index = shuffle() % kCount;
    const auto [kind, left, right] = plans[index];
    if (values[index] || !values[left] || !values[right]) continue;
    values[index] = index == odd ? b.op("Cos", {values[left]})
                    : kind == 0  ? b.op("Tanh", {values[left]})
                                 : b.op(kind == 1 ? "Sub" : "Mul", {values[left], values[right]});
    nn::get<Tensor>(values[index])->setName(fmt::format("v{}", shuffle()));
  }
  for (const NodeRef value : values) {
    if (value->getOutDegree() == 0) b.output(value);
  }
  return module;
}

TEST_CASE("names and order make no difference, and another operator always does") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    const NNModule graph = randomGraph(seed, 1);
    CHECK(counts(drawDiff(graph, randomGraph(seed, 2))) == "-0 +0 ~0");
    const auto diff = drawDiff(graph, randomGraph(seed, 2, 1 + seed % 29));
    CHECK_HAS(diff.dot, "<b>+ Cos");
    CHECK(diff.removed > 0);
  }
}

TEST_CASE("nom dot colours matches, and near misses with what stopped them") {
  const Scratch scratch;
  converters::saveModel(moduleOf(kInputs, "Exp(Tanh(x) / 8), Exp(Tanh(z) / 4), Exp(x)"),
                        scratch / "m.onnx");
  scratch.write("r.rules", "approx rule eighth: Exp(Tanh(a) / 8) => a\n");
  const std::string dot = scratch.run("nom dot m.onnx --rules r.rules --match eighth").out;
  for (const char* part : {"eighth: 1 match, 1 near miss<", ">3 matched<", "<b>× Div", "<b>? Tanh",
                           "wanted the constant 8", "found the constant 4"}) {
    CHECK_HAS(dot, part);
  }
  CHECK_HAS(scratch.run("nom dot m.onnx --rules r.rules --match eigth").err,
            "did you mean 'eighth'");
  CHECK(scratch.run("nom dot m.onnx --match eighth --diff m.onnx").status == 2);
  CHECK_HAS(scratch.run("nom dot m.onnx --diff m.onnx -o d.svg").out,
            "0 removed, 0 added, 0 changed");
}

/// 1,000 steps of `twice`, and then one of `swish`.
void saveTrace(const std::filesystem::path& page) {
  NNModule module;
  Builder b(module);
  const Val x = b.input("</template><script>alert(1)</script>", type("f32[2]"));
  Val value = x * b.op("Sigmoid", {x});
  for (int count = 0; count < 1000; ++count) value = b.op("Tanh", {-(-value)});
  b.output(value);
  converters::Trace trace("a <b> title", 2);
  trace.describeRule("swish", "my.rules:2", "if a < \"b\"");
  trace.describeRule("idle", "my.rules:3", "", true);
  trace.describeRule("unlisted", "my.rules:4", "");
  Rewriter rw(module);
  rw.addListener(trace);
  rules::applyRules(rw, rules::parseRules("rule twice: Neg(Neg(x)) => x\n"
                                          "rule swish: x * Sigmoid(x) => acme::Swish(x)"));
  trace.save(page);
}

TEST_CASE("a trace counts every step, and draws a few of each rule before and after") {
  const Scratch scratch;
  saveTrace(scratch / "new/t.html");
  const std::string page = scratch.read("new/t.html");
  for (const char* part :
       {"1001 rewrites, 3 drawn", "<span>twice</span><b>1000</b>", "<span>idle</span><b>0</b>",
        "a &lt;b&gt; title", "data-source=\"if a &lt; &quot;b&quot;\"", "&lt;script&gt;alert(1)"}) {
    CHECK_HAS(page, part);
  }
  CHECK_FALSE(has(page, "unlisted"));
  CHECK_FALSE(has(page, "<script>alert"));
  const std::string last = page.substr(page.find("step 1001 of 1001"));
  const std::string before = last.substr(0, last.find("</svg>")),
                    after = last.substr(before.size());
  CHECK((has(before, ">− Sigmoid<") && has(before, ">− Mul<") && !has(before, ">+ acme::Swish<")));
  CHECK((has(after, ">+ acme::Swish<") && has(after, ">Tanh<") && !has(after, "Sigmoid")));

  saveTrace(scratch / "again.html");
  CHECK(scratch.read("again.html") == page);
}

TEST_CASE("nom opt leaves a trace of rules that loop, and of rules on TorchScript") {
  const Scratch scratch;
  scratch.write("f.ir", "graph(%x : Float(2)):\n  %y : Tensor = aten::relu(%x)\n  return (%y)\n");
  scratch.write("r.rules", "rule own: aten::relu(x) => aten::tanh(x)\n");
  CHECK(scratch.run("nom opt f.ir --rules r.rules --trace t").status == 0);
  CHECK_HAS(scratch.read("t/index.html"), ">+ aten::tanh<");
  CHECK_HAS(scratch.run("nom dot f.ir --rules r.rules").out, "<b>Tanh");

  scratch.write("loop.rules", "rule there: Relu(x) => Abs(x)\nrule back: Abs(x) => Relu(x)\n");
  CHECK(scratch.run("nom opt f.ir --rules loop.rules --trace t --trace-steps 1").status == 1);
  CHECK_HAS(scratch.read("t/index.html"), "rewrites, 2 drawn");
}

// A browser takes seconds to start, so this runs only when asked for with --no-skip.
TEST_CASE("the trace's keys step through it in Chromium" * doctest::skip()) {
  const Scratch scratch;
  saveTrace(scratch / "t.html");
  scratch.write("keys.html", scratch.read("t.html") + R"(<script>onload = () => {
    const seen = [];
    for (const key of ['ArrowRight', 'End', 'ArrowRight', 'ArrowUp', 'n', 'ArrowUp', 'Home']) {
      dispatchEvent(new KeyboardEvent('keydown', {key}));
      const text = id => document.getElementById(id).textContent;
      seen.push(`${text('rule')} ${text('step')} ${document.querySelectorAll('svg').length}`);
    }
    document.body.textContent = seen.join(', ');
  }</script>)");
  const Outcome shown = scratch.run(
      "chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile "
      "--dump-dom \"file://$PWD/keys.html\"");
  INFO(shown.err);
  CHECK_HAS(shown.out,
            "twice step 2 of 1001 2, swish step 1001 of 1001 2, swish step 1001 of 1001 2, "
            "twice step 1 of 1001 2, twice step 2 of 1001 2, idle  0, twice step 1 of 1001 2");
}

}  // namespace
}  // namespace nom::test
