// `differentiate` on TorchScript that has no types.
#include <fmt/core.h>

#include <algorithm>

#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Script.h"
#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

std::vector<TensorData> runInOrder(const NNModule& given, const std::vector<TensorData>& values) {
  Feeds feeds;
  for (std::size_t index = 0; const NodeRef input : given.inputs())
    feeds.emplace(nn::getName(input), values.at(index++));
  if (!transforms::isScript(given)) return evaluate(given, feeds);
  // By way of the text, which must hold all of it.
  const NNModule read = converters::parseIrText(converters::printIrText(given));
  return evaluate(transforms::lowerScript(read, {.samples = feeds}), feeds);
}

/// Holds the pair of scripts to the gradients of the lowered script.
void checkScriptGradient(const std::string& text, const std::vector<Shape>& shapes) {
  INFO(text);
  const NNModule script = converters::parseIrText(text);
  const Gradient pair = differentiate(script);
  REQUIRE(transforms::isScript(pair.df));
  CHECK(converters::printIrText(pair.df).find("onnx::") == std::string::npos);
  std::vector<TensorData> inputs;
  Feeds samples;
  for (const Shape& shape : shapes) {
    inputs.push_back(randomTensor(DType::Float64, shape, inputs.size() + 1));
    samples.emplace(nn::getName(script.inputs().at(inputs.size() - 1)), inputs.back());
  }
  const std::vector<TensorData> outputs = runInOrder(pair.f, inputs);
  std::vector<TensorData> all = inputs, given;
  for (std::size_t index = 0; index < pair.f_real_outputs; ++index)
    all.push_back(randomTensor(DType::Float64, outputs[index].shape(), 50 + index));
  for (const std::size_t index : pair.df_input_vjps) {
    const Shape& shape = outputs.at(index).shape();
    given.push_back(index < pair.f_real_outputs
                        ? all[inputs.size() + index]
                        : TensorData::of(shape, std::vector<double>(elementCount(shape))));
  }
  for (const std::size_t index : pair.df_input_captured_inputs) given.push_back(inputs.at(index));
  for (const std::size_t index : pair.df_input_captured_outputs) given.push_back(outputs.at(index));
  const std::vector<TensorData> got = runInOrder(pair.df, given);
  const std::vector<TensorData> want =
      runInOrder(withGradients(transforms::lowerScript(script, {.samples = samples})), all);
  REQUIRE(got.size() == inputs.size());
  for (std::size_t index = 0; const std::size_t input : pair.df_output_vjps)
    CHECK(difference(got[index++], want.at(pair.f_real_outputs + input), 1e-9) == "");
}

/// `lines` end with %z, and may use a few constants.
std::string scriptOf(std::size_t inputCount, std::string_view lines) {
  const char* inputs[] = {"%a : Tensor", "%a : Tensor, %b : Tensor",
                          "%a : Tensor, %b : Tensor, %c : Tensor"};
  return fmt::format(R"(graph({}):
    %0 : int = prim::Constant[value=0]()
    %1 : int = prim::Constant[value=1]()
    %3 : int = prim::Constant[value=3]()
    %last : int = prim::Constant[value=-1]()
    %no : bool = prim::Constant[value=0]()
    %none : NoneType = prim::Constant()
    %axes : int[] = prim::ListConstruct(%last)
    {}
    return (%z))",
                     inputs[inputCount - 1], lines);
}

TEST_CASE("each gradient of an aten:: operator agrees with that of its lowering") {
  for (const char* call : {"neg(%a)",
                           "abs(%a)",
                           "square(%a)",
                           "reciprocal(%a)",
                           "exp(%a)",
                           "sin(%a)",
                           "cos(%a)",
                           "relu(%a)",
                           "erf(%a)",
                           "sigmoid(%a)",
                           "tanh(%a)",
                           "softmax(%a, %0, %none)",
                           "log_softmax(%a, %1, %none)",
                           "sum(%a, %none)",
                           "sum(%a, %axes, %no, %none)",
                           "mean(%a, %none)",
                           "mean(%a, %axes, %no, %none)",
                           "clone(%a, %none)",
                           "view(%a, %axes)",
                           "flatten(%a, %0, %1)",
                           "unsqueeze(%a, %1)",
                           "t(%a)",
                           "transpose(%a, %0, %1)",
                           "mul(%a, %3)",
                           "rsub(%a, %1, %3)"})
    checkScriptGradient(scriptOf(1, fmt::format("%z : Tensor = aten::{}", call)), {{2, 3}});
  for (const char* name : {"log", "log1p", "sqrt", "rsqrt"}) {
    checkScriptGradient(
        scriptOf(1, fmt::format("%e : Tensor = aten::exp(%a)\n%z : Tensor = aten::{}(%e)", name)),
        {{4}});
  }
  for (const char* lines :
       {"%z : Tensor = aten::add(%a, %b, %3)", "%z : Tensor = aten::sub(%a, %b, %3)",
        "%z : Tensor = aten::mul(%a, %b)", "%z : Tensor = aten::div(%a, %b)",
        "%m : Tensor = aten::gt(%a, %b)\n%z : Tensor = aten::where(%m, %a, %b)",
        "%m : Tensor = aten::lt(%a, %b)\n%p : Tensor = aten::mul(%a, %b)\n"
        "%z : Tensor = aten::masked_fill(%p, %m, %3)",
        "%f : Tensor = aten::floor(%a)\n%p : Tensor = aten::mul(%a, %f)\n"
        "%s : int[] = aten::size(%a)\n%e : Tensor = aten::expand(%p, %s, %no)\n"
        "%z : Tensor = aten::mul(%e, %b)"})
    checkScriptGradient(scriptOf(2, lines), {{2, 1}, {4, 1, 3}});
  checkScriptGradient(scriptOf(2, "%z : Tensor = aten::bmm(%a, %b)"), {{2, 3, 4}, {2, 4, 5}});
  checkScriptGradient(scriptOf(3, "%z : Tensor = aten::addmm(%a, %b, %c, %3, %last)"),
                      {{5}, {3, 4}, {4, 5}});
  checkScriptGradient(scriptOf(3, "%z : Tensor = aten::linear(%a, %b, %c)"),
                      {{2, 3, 4}, {5, 4}, {5}});
}

TEST_CASE("an untyped script is differentiated through groups, chunks, tuples and branches") {
  checkScriptGradient(R"(graph(%x : Tensor, %w : Tensor, %state : Tensor):
    %h : Tensor, %next : Tensor = prim::DifferentiableGraph_0(%state, %x, %w)
    %both : (Tensor, Tensor) = prim::TupleConstruct(%h, %next)
    return (%both)
    with prim::DifferentiableGraph_0 = graph(%s : Tensor, %in : Tensor, %weights : Tensor):
    %gates : Tensor = aten::mm(%in, %weights)
    %keep : Tensor, %unused : Tensor, %new : Tensor = prim::ConstantChunk[chunks=3, dim=1](%gates)
    %k : Tensor = aten::sigmoid(%keep)
    %kept : Tensor = aten::mul(%k, %s)
    %one : int = prim::Constant[value=1]()
    %state : Tensor = aten::add(%kept, %new, %one)
    %out : Tensor = aten::tanh(%state)
    return (%out, %state))",
                      {{2, 3}, {3, 12}, {2, 4}});
  for (const char* test : {"gt", "le"}) {
    checkScriptGradient(scriptOf(2, fmt::format(R"(%p : Tensor = aten::mul(%a, %b)
    %total : Tensor = aten::sum(%p, %none)
    %test : Tensor = aten::{}(%total, %0)
    %chosen : Tensor = prim::If(%test)
      block0():
        %q : Tensor = aten::mul(%p, %p)
        -> (%q)
      block1():
        %r : Tensor = aten::add(%b, %p, %3)
        %s : Tensor = aten::sum(%r, %axes, %no, %none)
        %t : Tensor = aten::mul(%s, %r)
        -> (%t)
    %z : Tensor = aten::add(%chosen, %a, %1))",
                                                test)),
                        {{3, 3}, {3}});
  }
}

TEST_CASE("the backward script has TorchScript's form") {
  const Gradient pair = differentiate(converters::parseIrText(
      scriptOf(2, "%p : Tensor = aten::mul(%a, %b)\n%z : Tensor = aten::add(%p, %a, %1)")));
  CHECK_HAS(converters::printIrText(pair.f), "%saved_0 : int[] = aten::size(%p)");
  CHECK(pair.df_input_vjps == std::vector<std::size_t>{0});
  const Names names = operatorNames(pair.df);
  CHECK(std::ranges::count(names, "prim::GradOf") == 2);
  CHECK(std::ranges::count(names, "aten::_grad_sum_to_size") == 4);
  CHECK(std::ranges::count(names, "prim::AutogradAdd") == 1);
  CHECK_HAS(converters::printIrText(pair.df), R"(= prim::GradOf[name="aten::add"](%z_grad))");
}

TEST_CASE("a script takes the user's statements, and is lowered where an operator has none") {
  const NNModule script = converters::parseIrText(scriptOf(1, "%z : Tensor = aten::silu(%a)"));
  CHECK(!transforms::isScript(differentiate(script).df));
  const Gradient pair = differentiate(
      script, {.rules = rules::parseRules(
                   "grad mine: z = aten::silu(x) given dz => x: aten::mul(dz, 2.5)")});
  CHECK(difference(runInOrder(pair.df, {tensor("f32[1]", {2})}), {tensor("f32[1]", {5})}) == "");
}

}  // namespace
}  // namespace nom::test
