#include "nomnigraph/Transformations/Autodiff.h"

#include <algorithm>
#include <limits>
#include <map>

#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Check.h"
#include "nomnigraph/Transformations/Script.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;
using converters::parseIrText;
using Places = std::vector<std::size_t>;
using Tensors = std::vector<TensorData>;

Names namesOf(const std::vector<NodeRef>& values) {
  Names names;
  for (const NodeRef value : values) names.push_back(nn::getName(value));
  return names;
}

Tensors runOn(const NNModule& module, const Tensors& inputs) {
  Feeds feeds;
  for (std::size_t index = 0; index < inputs.size(); ++index)
    feeds[nn::getName(module.inputs().at(index))] = inputs[index];
  return evaluate(module, feeds);
}

/// The gradients of the sum of all outputs, which are float tensors.
Tensors gradientsAt(const NNModule& module, Tensors inputs, const GradOptions& options = {}) {
  const Tensors outputs = runOn(module, inputs);
  for (const TensorData& output : outputs) {
    const std::vector<double> ones(static_cast<std::size_t>(output.size()), 1);
    inputs.push_back(tensor(toString(output), ones));
  }
  const NNModule joint = withGradients(module, options);
  checkWellFormed(joint);
  const Tensors all = runOn(joint, inputs);
  CHECK(difference(Tensors(all.begin(), all.begin() + std::ssize(outputs)), outputs, 1e-6) == "");
  return {all.begin() + std::ssize(outputs), all.end()};
}

void checkAgainstDifferences(const NNModule& module, const Tensors& inputs) {
  const auto total = [&](std::size_t input, std::int64_t at, double step) {
    Tensors moved = inputs;
    std::vector<double> values = inputs[input].toDoubles();
    values[static_cast<std::size_t>(at)] += step;
    moved[input] = TensorData::of(inputs[input].shape(), values);
    double sum = 0;
    for (const TensorData& output : runOn(module, moved)) {
      for (const double each : output.toDoubles()) sum += each;
    }
    return sum;
  };
  Tensors want;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].dtype() != DType::Float64) continue;
    std::vector<double> slopes;
    for (std::int64_t at = 0; at < inputs[input].size(); ++at)
      slopes.push_back((total(input, at, 1e-6) - total(input, at, -1e-6)) / 2e-6);
    want.push_back(TensorData::of(inputs[input].shape(), slopes));
  }
  CHECK(difference(gradientsAt(module, inputs), want, 1e-6) == "");
}

TensorData doubles(const Shape& shape, std::uint64_t seed = 1) {
  return randomTensor(DType::Float64, shape, seed);
}

TEST_CASE("every built-in gradient agrees with finite differences") {
  const auto verdicts = rules::checkGradients(transforms::builtInGradients(), 6);
  CHECK(verdicts.size() > 90);
  for (const rules::Verdict& verdict : verdicts) {
    INFO(verdict.statement.name, ": ", verdict.detail);
    CHECK(verdict.outcome == rules::Verdict::Outcome::Passed);
  }
}

TEST_CASE("a wrong gradient fails its check") {
  for (const char* statement : {
           "grad g: z = x / y given dz => x: dz / y, y: dz * z / y",
           "grad g: z = Abs(x) given dz => x: dz",
           "grad g: z = Exp(x) given dz => x: 0",
           "grad g: z = ReduceSum(x, ...) given dz => x: dz",
           "grad g: y = Conv(x, w, b..., ...) given dy => x: -grad::ConvInput(dy, y), w: 0, b: 0",
       }) {
    INFO(statement);
    CHECK(rules::checkGradients(rules::parseRules(statement), 20).at(0).outcome ==
          rules::Verdict::Outcome::Failed);
  }
}

TEST_CASE("every primitive on floats has a gradient") {
  const Names withoutFloatResult{"ArgMax",          "ArgMin",
                                 "ConstantOfShape", "Equal",
                                 "Greater",         "GreaterOrEqual",
                                 "IsNaN",           "Less",
                                 "LessOrEqual",     "NonZero",
                                 "SequenceEmpty",   "SequenceLength",
                                 "Shape",           "Size",
                                 "Multinomial",     "NonMaxSuppression",
                                 "RandomNormal",    "RandomUniform",
                                 "BitCast",         "Pack",
                                 "Unpack",          "DequantizePacked",
                                 "MatMulInteger",   "ConvInteger"};
  std::string text;
  for (const rules::Verdict& verdict : rules::checkGradients(transforms::builtInGradients(), 0))
    text += verdict.statement.source.substr(0, verdict.statement.source.find("given"));
  text += " Add( Sub( Mul( Div( Neg(";  // written with signs
  for (const auto& def : Registry::standard().operators()) {
    const OpDef& row = *def;
    if (row.body || !row.blocks.empty() || row.types == OpDef::Types::Bool ||
        row.types == OpDef::Types::Integral || std::ranges::count(withoutFloatResult, row.name) > 0)
      continue;
    CHECK_MESSAGE(text.find(" " + row.name + "(") != std::string::npos, row.name);
  }
}

TEST_CASE("at kinks and ties the gradient is PyTorch's") {
  const auto at = [](const char* outputs, const std::vector<double>& x) {
    return gradientsAt(moduleOf("x f32[3]", outputs), {tensor("f32[3]", x)}).at(0).toDoubles();
  };
  CHECK(at("Relu(x)", {-1, 0, 1}) == std::vector<double>{0, 0, 1});
  CHECK(at("Abs(x)", {-1, 0, 1}) == std::vector<double>{-1, 0, 1});
  CHECK(at("LeakyRelu(x, alpha=0.25)", {-1, 0, 1}) == std::vector<double>{0.25, 0.25, 1});
  CHECK(at("Clip(x, -1, 1)", {-1, 1, 2}) == std::vector<double>{1, 1, 0});
  CHECK(at("Max(x, 1)", {0, 1, 2}) == std::vector<double>{0, 0.5, 1});
  CHECK(at("ReduceMax(x)", {2, 1, 2}) == std::vector<double>{0.5, 0, 0.5});
  CHECK(at("GlobalMaxPool(Reshape(x, [1, 1, 3]))", {2, 1, 2}) == std::vector<double>{1, 0, 0});
  CHECK(at("ReduceProd(x)", {2, 0, 3}) == std::vector<double>{0, 6, 0});
  CHECK(at("ReduceL2(x)", {0, 0, 0}) == std::vector<double>{0, 0, 0});
  CHECK(at("Pow(x, x * 0)", {0, 1, 1}) == std::vector<double>{0, 0, 0});
}

TEST_CASE("a row that is masked out whole and then cleared has a gradient of zeros") {
  const NNModule module = parseIrText(R"(graph(%x : Float(2, 2)):
    %zero = onnx::Constant[value=Float(){0}]()
    %p = onnx::Softmax(%x)
    %bad = onnx::IsNaN(%p)
    %y = onnx::Where(%bad, %zero, %p)
    return (%y))");
  const double never = -std::numeric_limits<double>::infinity();
  CHECK(difference(gradientsAt(module, {tensor("f32[2,2]", {never, never, 1, 1})}).at(0),
                   tensor("f32[2,2]", {0, 0, 0, 0}), 1e-7) == "");
}

TEST_CASE("a dynamic dimension that turns out to be 1 is summed over") {
  const NNModule module = moduleOf("x f64[A,2]; y f64[B,2]", "Sin(x * y)");
  for (const auto& [a, b] : {std::pair(1, 3), {3, 1}, {3, 3}})
    checkAgainstDifferences(module, {doubles({a, 2}, 1), doubles({b, 2}, 2)});
  checkAgainstDifferences(moduleOf("x f64[...]; y f64[...]", "Sin(x * y)"),
                          {doubles({3, 1, 2}, 1), doubles({2, 1}, 2)});
}

TEST_CASE("windows over images of dynamic size have gradients") {
  for (const char* outputs : {
           "Sin(Conv(x, w, strides=[2], pads=[2, 1]))",
           R"(Sin(Conv(x, w, strides=[3], auto_pad="SAME_UPPER")))",
           "Sin(ConvTranspose(x, w, strides=[2], pads=[1, 2]))",
           "Sin(AveragePool(x, kernel_shape=[3], strides=[2], pads=[1, 0], ceil_mode=1))",
       }) {
    INFO(outputs);
    checkAgainstDifferences(moduleOf("x f64[N,2,L]; w f64[2,2,2]", outputs),
                            {doubles({1, 2, 5}, 1), doubles({2, 2, 2}, 2)});
  }
}

TEST_CASE("an empty batch gives a convolution's weights a gradient of zeros") {
  checkAgainstDifferences(moduleOf("x f64[N,2,4]; w f64[2,1,3]", "Conv(x, w, group=2)"),
                          {doubles({0, 2, 4}), doubles({2, 1, 3})});
}

TEST_CASE("a Resize of one axis is probed with an image, whatever its policy") {
  const NNModule module = moduleOf(
      "x f64[1,1,2,W]",
      R"(Sin(Resize(x, sizes=[5], axes=[3], mode="cubic", keep_aspect_ratio_policy="not_larger")))");
  const NNModule joint = withGradients(module);
  for (const NodeRef op : joint.opsInOrder()) {
    if (nn::getName(op) == "Resize") CHECK(nn::getType(nn::getOutput(op)).rank() == 4);
  }
  checkAgainstDifferences(module, {doubles({1, 1, 2, 3})});
}

TEST_CASE("a Resize that leaves no pixel has a gradient of zeros") {
  checkAgainstDifferences(
      moduleOf("x f64[1,1,H,W]",
               R"(Resize(x, sizes=[3, 1], axes=[2, 3], keep_aspect_ratio_policy="not_larger"))"),
      {doubles({1, 1, 2, 5})});
}

TEST_CASE("a composite gets its gradient from its body, also with results left out") {
  checkAgainstDifferences(parseIrText(R"(graph(%q : Double(1, 1, S, 2)):
    %y, None, None, %scores = onnx::Attention[is_causal=1](%q, %q, %q)
    return (%y, %scores)
    with model[opset=23])"),
                          {doubles({1, 1, 3, 2})});
}

TEST_CASE("a body may broadcast sizes that its operator takes to be equal") {
  checkAgainstDifferences(moduleOf("x f64[N,C,3]; w f64[D]", "Sin(InstanceNormalization(x, w, w))"),
                          {doubles({1, 2, 3}, 1), doubles({2}, 2)});
}

TEST_CASE("a permutation gives the rank that a batched product needs") {
  checkAgainstDifferences(
      moduleOf("x f64[...]; w f64[2,3,2]", "MatMul(Transpose(x, perm=[1, 0]), w)"),
      {doubles({3, 2}, 1), doubles({2, 3, 2}, 2)});
  CHECK_FAILS(withGradients(moduleOf("x f64[...]; w f64[2,3,2]", "MatMul(x, w)")),
              "needs the rank of 'x'");
}

TEST_CASE("the mean of more 16-bit floats than one can count has a gradient") {
  const NNModule joint = withGradients(moduleOf("x f16[70000]", "ReduceMean(x)"));
  const Tensors got =
      runOn(joint, {tensor("f16[70000]", std::vector<double>(70000)), tensor("f16[1]", {35000})});
  CHECK(got.at(1).doubleAt(0) == doctest::Approx(0.5).epsilon(1e-3));
}

TEST_CASE("the gradient of a Gelu is finite where a square overflows") {
  const NNModule module = moduleOf("x f16[3]", R"(Gelu(x, approximate="tanh"))");
  const Tensors got =
      runOn(withGradients(module), {tensor("f16[3]", {300, -300, 0}), tensor("f16[3]", {1, 1, 1})});
  CHECK(got.at(1).toDoubles() == std::vector<double>{1, 0, 0.5});
}

TEST_CASE("no two nodes get one name when a composite with several results is replaced") {
  const NNModule joint = withGradients(parseIrText(R"(graph(%x : Float(2, 3), %w : Float(3)):
    %y, %mean, %scale = onnx::LayerNormalization(%x, %w), scope: norm
    return (%y, %mean, %scale))"));
  const auto isNamed = [](NodeRef op) {
    return nn::get<NeuralNetOperator>(op)->getLabel() == "norm";
  };
  CHECK(std::ranges::count_if(joint.opsInOrder(), isNamed) == 1);
}

TEST_CASE("gradients follow branches and loops") {
  const NNModule module = parseIrText(R"(graph(%x : Double(T, 2), %w : Double(2, 2), %n : Long()):
    %go = onnx::Constant[value=Bool(){1}]()
    %one = onnx::Constant[value=Long(){1}]()
    %first = onnx::Gather(%w, %one)
    %none = onnx::SequenceEmpty[dtype=11]()
    %last, %grown, %list, %all = onnx::Loop(%n, %go, %first, %w, %none)
      block0(%i : Long(), %c : Bool(), %h : Double, %rows : Double, %sofar : Double[]):
        %row = onnx::Gather(%x, %i)
        %mixed = onnx::MatMul(%h, %w)
        %odd = onnx::Equal(%i, %one)
        %next = onnx::If(%odd)
          block0():
            %product = onnx::Mul(%mixed, %row)
            -> (%product)
          block1():
            %bent = onnx::Sin(%mixed)
            -> (%bent)
        %scaled = onnx::Mul(%rows, %next)
        %more = onnx::Concat[axis=0](%rows, %scaled)
        %longer = onnx::SequenceInsert(%sofar, %mixed)
        %seen = onnx::Mul(%next, %h)
        -> (%c, %next, %more, %longer, %seen)
    %closed = onnx::SequenceInsert(%list, %last)
    %stack = onnx::ConcatFromSequence[axis=0, new_axis=1](%closed)
    %y = onnx::MatMul(%stack, %w)
    %sum = onnx::ReduceSum[keepdims=0](%all)
    return (%y, %grown, %sum))");
  for (const double trips : {0, 3})
    checkAgainstDifferences(module,
                            {doubles({3, 2}, 1), doubles({2, 2}, 2), tensor("i64[]", {trips})});
}

TEST_CASE("the branches of an If may give different shapes") {
  const NNModule module = parseIrText(R"(graph(%a : Double(N), %b : Double(M), %c : Bool()):
    %one = onnx::Constant[value=Double(){1}]()
    %r = onnx::If(%c)
      block0():
        %shifted = onnx::Add(%a, %one)
        -> (%shifted)
      block1():
        %sum = onnx::Add(%a, %b)
        -> (%sum)
    %y = onnx::Sin(%r)
    return (%y))");
  for (const double isFirst : {0, 1})
    checkAgainstDifferences(module,
                            {doubles({1}, 1), doubles({3}, 2), tensor("bool[]", {isFirst})});
}

TEST_CASE("a block with random numbers is refused, as computing it again would draw others") {
  CHECK_FAILS(withGradients(parseIrText(R"(graph(%x : Float(2), %c : Bool()):
    %y = onnx::If(%c)
      block0():
        %dropped = onnx::Dropout(%x, None, %c)
        -> (%dropped)
      block1():
        -> (%x)
    return (%y))")),
              "is random");
}

TEST_CASE("the gradient of a gradient is the second derivative") {
  const NNModule module =
      moduleOf("x f64[3]", "ReduceProd(x, keepdims=0) + ReduceSum(Pow(x, 3), keepdims=0)");
  const NNModule twice = withGradients(withGradients(module), {.wrt = {"x"}, .of = {"x_grad"}});
  CHECK(namesOf(twice.inputs()) == Names{"x", "y0_grad", "x_grad_grad"});
  CHECK(namesOf(twice.outputs()) == Names{"y0", "x_grad", "x_grad_1"});
  // The first row of the Hessian: 6 x0, x2, x1.
  const Tensors got = runOn(
      twice, {tensor("f64[3]", {2, 0, 5}), tensor("f64[]", {1}), tensor("f64[3]", {1, 0, 0})});
  CHECK(difference(got.at(2), tensor("f64[3]", {12, 5, 0}), 1e-12) == "");
}

TEST_CASE("weights are picked by name, by glob and all at once, and stay weights") {
  const NNModule module = parseIrText(R"(graph(%x : Float(2), %unused : Float(N), %n : Long()):
    %a.weight = onnx::Constant[value=Float(2){2, 3}]()
    %b.weight = onnx::Constant[value=Float(2){2, 3}]()
    %half = onnx::Constant[value=Float(){0.5}]()
    %w = onnx::Mul(%b.weight, %half)
    %h = onnx::Mul(%x, %a.weight)
    %y = onnx::Mul(%h, %w)
    return (%y))");
  const auto outputs = [&](const GradOptions& options) {
    return namesOf(withGradients(module, options).outputs());
  };
  CHECK(outputs({}) == Names{"y", "x_grad", "unused_grad"});
  CHECK(outputs({.wrt = {"half", "*.weight"}}) ==
        Names{"y", "half_grad", "a.weight_grad", "b.weight_grad"});
  CHECK(outputs({.wrtWeights = true}) == Names{"y", "a.weight_grad", "b.weight_grad"});
  CHECK(namesOf(withGradients(module, {.wrtWeights = true}).inputs()) ==
        Names{"x", "unused", "n", "y_grad"});
  CHECK(namesOf(withGradients(module, {.wrt = {"b.*"}, .feedWeights = true}).inputs()).back() ==
        "b.weight");
  CHECK(difference(
            gradientsAt(module,
                        {tensor("f32[2]", {1, 2}), tensor("f32[1]", {7}), tensor("i64[]", {0})},
                        {.wrt = {"b.weight", "unused"}}),
            {tensor("f32[2]", {1, 3}), tensor("f32[1]", {0})}) == "");
  CHECK_FAILS(outputs({.wrt = {"a.wieght"}}), "did you mean 'a.weight'");
  CHECK_FAILS(outputs({.wrt = {"n"}}), "only a floating-point tensor");
  CHECK_FAILS(outputs({.of = {"h"}}), "no floating-point output 'h'");
}

TEST_CASE("an operator without a gradient is named, with the line to write") {
  const NNModule module = parseIrText(R"(graph(%x : Float(2), %s : Float(2)):
    %y : Float = acme::Scale(%x, %s)
    %z = onnx::Exp(%x)
    return (%y, %z))");
  CHECK_FAILS(withGradients(module),
              "grad scale: y = acme::Scale(x1, x2) given dy => x1: ..., x2: ...");
  CHECK(withGradients(module, {.of = {"z"}}).outputs().size() == 4);

  const auto withRule = [&](const char* text) {
    return withGradients(module, {.of = {"y"}, .rules = rules::parseRules(text)});
  };
  CHECK_FAILS(withRule("grad g: y = acme::Scale(x, s) given dy => x: dy * s"), "has the entry 0");
  CHECK(withRule("grad g: y = acme::Scale(x, s) given dy => x: dy * s, s: 0").outputs().size() ==
        4);
}

TEST_CASE("a user's op needs no more work, and a user's grad comes first") {
  const NNModule module = moduleOf("x f32[2]", "Round(x)");
  const auto with = [&](const char* text) {
    return withGradients(module, {.rules = rules::parseRules(text)});
  };
  const Tensors inputs{tensor("f32[2]", {1, 2}), tensor("f32[2]", {1, 10})};
  CHECK(runOn(with(""), inputs).at(1).toDoubles() == std::vector<double>{0, 0});
  CHECK(runOn(with("grad straight: y = Round(x) given dy => x: dy"), inputs).at(1).toDoubles() ==
        std::vector<double>{1, 10});
  CHECK(runOn(with("op my::Cube(x) = x * x * x\nrule r: Round(x) => my::Cube(x)"), inputs)
            .at(1)
            .toDoubles() == std::vector<double>{3, 120});
}

TEST_CASE("a composite inside a user's pattern is not replaced by its body") {
  const GradOptions options{
      .rules = rules::parseRules("grad straight: z = Round(Mish(x)) given dz => x: dz")};
  CHECK(gradientsAt(moduleOf("x f32[2]", "Round(Mish(x))"), {tensor("f32[2]", {2, -3})}, options)
            .at(0)
            .toDoubles() == std::vector<double>{1, 1});
  CHECK_FAILS(withGradients(moduleOf("x f32[2]", "Round(Mish(x)) * Mish(x)"), options),
              "needs a grad statement of its own");
}

TEST_CASE("the opset rises no further than the gradient needs") {
  const NNModule lookup = moduleOf("x f32[4,2]; i i64[3]", "Gather(x, i)", 13);
  CHECK(withGradients(moduleOf("x f32[N]", "Tanh(x)", 12)).opset == 12);
  CHECK(withGradients(lookup).opset == 16);
  const char* pool = "MaxPool(x, kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)";
  CHECK(withGradients(moduleOf("x f32[1,1,4]", pool, 17)).opset == 17);
  CHECK(withGradients(moduleOf("x f32[1,1,5]", pool, 17)).opset == 22);
  CHECK_FAILS(withGradients(lookup, {.opset = 15}), "needs opset 16");
  checkAgainstDifferences(parseIrText(R"(graph(%x : Double(N, 2, 2)):
    %p = onnx::Softmax[axis=1](%x)
    %y = onnx::Sin(%p)
    return (%y)
    with model[opset=9])"),
                          {doubles({1, 2, 2})});
}

/// Runs `f`, and then `df` on these gradients and what it captures.
Tensors throughPair(const Gradient& pair, const Tensors& inputs, Tensors gradients) {
  const Tensors outputs = runOn(pair.f, inputs);
  for (const std::size_t index : pair.df_input_captured_inputs)
    gradients.push_back(inputs.at(index));
  for (const std::size_t index : pair.df_input_captured_outputs)
    gradients.push_back(outputs.at(index));
  return runOn(pair.df, gradients);
}

std::size_t countOf(const NNModule& module, const char* name) {
  return static_cast<std::size_t>(std::ranges::count(module.opsInOrder(), name, nn::getName));
}

TEST_CASE("differentiate saves what TorchScript saves for a * b * a + b") {
  const NNModule script = parseIrText(R"(graph(%a : Float(2), %b : Float(2)):
    %ab : Float(2) = aten::mul(%a, %b)
    %aba : Float(2) = aten::mul(%ab, %a)
    %one : int = prim::Constant[value=1]()
    %c : Float(2) = aten::add(%aba, %b, %one)
    return (%c))");
  Gradient pair = differentiate(script);
  CHECK(pair.f_real_outputs == 1);
  CHECK(pair.df_input_vjps == Places{0, 1});
  CHECK(pair.df_input_captured_inputs == Places{0, 1});
  CHECK(pair.df_input_captured_outputs == Places{1, 2});
  CHECK(pair.df_output_vjps == Places{0, 1});
  CHECK(countOf(pair.df, "prim::GradOf") == 3);
  CHECK(countOf(pair.df, "prim::AutogradAdd") == 3);
  CHECK(countOf(pair.df, "aten::_grad_sum_to_size") == 6);
  CHECK(countOf(differentiate(transforms::lowerScript(script)).df, "prim::SumToSize") == 6);

  const Tensors inputs{tensor("f32[2]", {2, 3}), tensor("f32[2]", {5, 7})};
  const TensorData dc = tensor("f32[2]", {1, 2}), dab = tensor("f32[2]", {10, 20});
  specializeUndefined(pair);
  CHECK(show(pair.f) == "Add(Mul(Mul(a, b), a), b), Mul(a, b), Identity([2])");
  CHECK(difference(throughPair(pair, inputs, {dc, dab}),
                   {tensor("f32[2]", {70, 224}), tensor("f32[2]", {25, 80})}) == "");

  Gradient partial = differentiate(script);
  specializeUndefined(partial, {false, true});
  CHECK(partial.df_input_vjps == Places{1});
  CHECK(operatorNames(partial.df) == Names{"Mul", "Mul"});
  CHECK(difference(throughPair(partial, inputs, {dab}),
                   {tensor("f32[2]", {50, 140}), tensor("f32[2]", {20, 60})}) == "");

  Gradient nothing = differentiate(script);
  specializeUndefined(nothing, {false, false});
  CHECK(nothing.df_output_vjps.empty());
}

TEST_CASE("differentiate leaves out what requires no gradient") {
  Gradient pair = differentiate(
      parseIrText(R"(graph(%a : Float(*, requires_grad=1), %b : Float(*, requires_grad=0)):
    %one : int = prim::Constant[value=1]()
    %bb : Tensor = aten::mul(%b, %b)
    %d : Tensor = aten::add(%bb, %b, %one)
    %da : Tensor = aten::add(%d, %a, %one)
    %daa : Tensor = aten::mul(%da, %a)
    %e : Tensor = aten::add(%daa, %b, %one)
    return (%d, %e))"));
  CHECK(pair.f_real_outputs == 2);
  CHECK(pair.df_input_vjps == Places{1, 2});
  CHECK(pair.df_input_captured_inputs == Places{0});
  CHECK(pair.df_input_captured_outputs == Places{2, 3});
  CHECK(pair.df_output_vjps == Places{0});
  specializeUndefined(pair);
  CHECK_HAS(show(pair.f), "b), Add(Add(Mul(b, b), b), a), Shape(Mul(");
  // (d + 2 a) de + d(d + a), summed over the broadcast.
  CHECK(difference(throughPair(pair, {tensor("f32[1]", {2}), tensor("f32[2]", {1, 3})},
                               {tensor("f32[2]", {1, 2}), tensor("f32[2]", {10, 20})}),
                   {tensor("f32[1]", {68})}) == "");
}

TEST_CASE("an undefined gradient beside a defined one stands for zeros") {
  Gradient pair = differentiate(parseIrText(R"(graph(%x : Float(4)):
    %a, %b = onnx::Split[num_outputs=2](%x)
    return (%a, %b))"));
  specializeUndefined(pair, {false, true});
  CHECK(difference(throughPair(pair, {tensor("f32[4]", {0, 0, 0, 0})}, {tensor("f32[2]", {5, 6})}),
                   {tensor("f32[4]", {0, 0, 5, 6})}) == "");
}

TEST_CASE("the split pair gives the joint model's gradients, and saves sizes where they do") {
  const NNModule module = moduleOf("x f64[N,3]; w f64[3]", "ReduceSum(Tanh(x + w) * 2, axes=[0])");
  const Gradient pair = splitGradients(module);
  CHECK(pair.df_input_captured_inputs.empty());
  const Tensors inputs{doubles({2, 3}, 1), doubles({3}, 2)};
  CHECK(difference(throughPair(pair, inputs, {tensor("f64[1,3]", {1, 1, 1})}),
                   gradientsAt(module, inputs)) == "");
}

TEST_CASE("a value of unknown rank is saved as a vector and a shape") {
  const NNModule module = moduleOf("x f64[N,M]", "Reshape(Sin(Squeeze(x)), [-1])");
  const Gradient pair = splitGradients(module);
  CHECK(std::ranges::all_of(pair.f.outputs(), &Type::hasRank, nn::getType));
  for (const Shape& shape : {Shape{1, 1}, {3, 1}, {2, 3}, {2, 0}}) {
    const Tensors inputs{doubles(shape)};
    const std::vector<double> ones(static_cast<std::size_t>(inputs[0].size()), 1);
    CHECK(difference(throughPair(pair, inputs, {TensorData::of(ones)}),
                     gradientsAt(module, inputs)) == "");
  }
}

TEST_CASE("the written pair of a loop that makes no trip fits together") {
  Gradient pair = splitGradients(parseIrText(R"(graph(%x : Float(2), %n : Long()):
    %y = onnx::Loop(%n, None, %x)
      block0(%i : Long(), %c : Bool(), %h : Float):
        %next = onnx::Mul(%h, %h)
        -> (%c, %next)
    return (%y))"));
  for (NNModule* part : {&pair.f, &pair.df})
    *part = converters::parseOnnx(converters::serializeOnnx(*part));
  const auto after = [&](double trips) {
    return throughPair(pair, {tensor("f32[2]", {2, 3}), tensor("i64[]", {trips})},
                       {tensor("f32[2]", {1, 10})})
        .at(0)
        .toDoubles();
  };
  CHECK(after(0) == std::vector<double>{1, 10});
  CHECK(after(2) == std::vector<double>{32, 1080});
}

TEST_CASE("a gradient that the forward model computes too keeps its name") {
  const Gradient pair =
      splitGradients(moduleOf("x f32[N]; u f32[M]", "Pow(x, Expand(0.0, Shape(u)))"));
  CHECK(namesOf(pair.df.outputs()) == Names{"x_grad", "u_grad"});
  checkWellFormed(pair.df);
}

TEST_CASE("a value of unknown type cannot be saved") {
  const NNModule module = parseIrText(R"(graph(%x : Float(2), %s : Float(2)):
    %t = acme::Table(%s)
    %y : Float(2) = acme::Scale(%x, %t)
    return (%y))");
  const auto rules = rules::parseRules("grad g: y = acme::Scale(x, t) given dy => x: dy * t");
  CHECK_FAILS(splitGradients(module, {.wrt = {"x"}, .rules = rules}), "cannot save 't'");
}

TEST_CASE("an LSTM cell becomes one DifferentiableGraph") {
  NNModule cell =
      parseIrText(R"(graph(%x : Tensor, %hx : Tensor, %cx : Tensor, %wi : Tensor, %wh : Tensor):
    %xi : Tensor = aten::mm(%x, %wi)
    %hh : Tensor = aten::mm(%hx, %wh)
    %dead : int = prim::Constant[value=1]()
    %one : int = prim::Constant[value=1]()
    %gates : Tensor = aten::add(%xi, %hh, %one)
    %i0 : Tensor, %f0 : Tensor, %g0 : Tensor, %o0 : Tensor = prim::ConstantChunk[chunks=4, dim=1](%gates)
    %i : Tensor = aten::sigmoid(%i0)
    %o : Tensor = aten::sigmoid(%o0)
    %g : Tensor = aten::tanh(%g0)
    %f : Tensor = aten::sigmoid(%f0)
    %kept : Tensor = aten::mul(%f, %cx)
    %new : Tensor = aten::mul(%i, %g)
    %again : int = prim::Constant[value=1]()
    %cy : Tensor = aten::add(%kept, %new, %again)
    %bent : Tensor = aten::tanh(%cy)
    %hy : Tensor = aten::mul(%o, %bent)
    return (%hy, %cy))");
  Feeds feeds;
  for (const auto& [name, shape] : std::map<std::string, Shape>{
           {"x", {2, 3}}, {"hx", {2, 1}}, {"cx", {2, 1}}, {"wi", {3, 4}}, {"wh", {1, 4}}})
    feeds[name] = randomTensor(DType::Float32, shape, feeds.size());
  const auto results = [&](const NNModule& script) {
    return evaluate(transforms::lowerScript(script, {.samples = feeds}), feeds);
  };
  const Tensors want = results(cell);
  CHECK(createAutodiffSubgraphs(cell, 20).empty());
  REQUIRE(createAutodiffSubgraphs(cell).size() == 1);
  CHECK(namesOf(cell.body().operators()) == Names{"prim::Constant", "prim::DifferentiableGraph"});
  CHECK(countOf(cell, "prim::Constant") == 2);
  CHECK(difference(results(parseIrText(converters::printIrText(cell))), want) == "");
}

TEST_CASE("no DifferentiableGraph holds what both feeds and reads an operator outside it") {
  NNModule module = parseIrText(R"(graph(%x : Float(3)):
    %a = onnx::Sin(%x)
    %b = onnx::Exp(%a)
    %c = onnx::Less(%b, %x)
    %d = onnx::Where(%c, %b, %a)
    %y = onnx::Tanh(%d)
    return (%y))");
  const Tensors inputs{tensor("f32[3]", {-1, 2, 3})}, want = runOn(module, inputs);
  const Tensors wantGradients = gradientsAt(module, inputs);
  CHECK(createAutodiffSubgraphs(module).size() == 2);
  checkWellFormed(module);
  CHECK(namesOf(module.body().operators()) ==
        Names{"prim::DifferentiableGraph", "Less", "prim::DifferentiableGraph"});
  CHECK(difference(runOn(module, inputs), want) == "");
  CHECK(difference(gradientsAt(module, inputs), wantGradients) == "");
}

TEST_CASE("a rule can call a helper too") {
  NNModule module = moduleOf("x f32[2]", "x - x");
  rules::rewrite(module, rules::parseRules("approx rule r: x - x => grad::Zeros(x)"));
  CHECK(operatorNames(module) == Names{"Shape", "Expand"});
  CHECK(elementsToString(evaluate(module, {{"x", tensor("f32[2]", {1, 2})}})[0]) == "[0, 0]");
}

}  // namespace
}  // namespace nom::test
