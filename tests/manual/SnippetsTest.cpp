// The manual's C++ that is no whole program, with what it needs around it. PagesTest.cpp checks
// that the pages have the same text.
#include <map>

#include "nomnigraph/Converters/Dot.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Graph/Algorithms.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Script.h"
#include "runtime/Examples.h"
#include "support/Modules.h"
#include "support/Paths.h"

namespace nom::test {
namespace {

using namespace repr;

std::string fileNamed(const std::string& name) {
  return sourceFolder() + "/tests/manual/files/" + name;
}

TEST_SUITE_BEGIN("manual");

TEST_CASE("graphs.md: a graph is sorted and printed") {
  nom::Graph<std::string> graph;
  const auto a = graph.createNode("a"), b = graph.createNode("b");
  graph.createEdge(a, b);

  const auto order = nom::algorithm::topoSort(&graph).nodes;
  const std::string dot = nom::converters::convertToDotString(&graph, [](auto node) {
    return std::map<std::string, std::string>{{"label", node->data()}};
  });

  CHECK(order == std::vector{a, b});
  CHECK_HAS(dot, "label=\"b\"");
}

TEST_CASE("graphs.md: a Sum and a Relu are fused unless the sum has another use") {
  NNModule module = moduleOf("a f32[2]; b f32[2]", "Relu(Sum(a, b, a)), Relu(Sum(b, b))");
  Builder(module).output(nn::getInput(nn::getProducer(module.outputs()[1]), 0), "sum");

  nn::NNMatchGraph pattern;
  const auto operands = pattern.createNode(nn::matchExternalTensorNode().starCount());
  const auto sum = pattern.createNode(nn::is<Sum>), between = pattern.createNode(nn::is<Tensor>),
             relu = pattern.createNode(nn::is<Relu>);
  pattern.createEdge(operands, sum);
  pattern.createEdge(sum, between);
  pattern.createEdge(between, relu);

  pattern.replaceSubgraph(module.dataFlow, relu, [&](NNGraph&, NodeRef root, const auto& match) {
    if (nn::hasSingleOutputAndConsumer(match.getMatchNodeMap()->at(sum))) {
      module.replaceSubgraphWithOperator<GenericOperator>(*match.getMatchedSubgraph(),
                                                          match.getMatchedNodes(operands),
                                                          nn::getOutputs(root), "acme::SumRelu");
    }
    return true;
  });
  nn::coalesceInsertedDataDependencies(&module);

  CHECK(show(module) == "acme::SumRelu(a, b, a), Relu(Sum(b, b)), Sum(b, b)");
}

TEST_CASE("torchscript.md: a script is lowered, run and printed") {
  const std::string text(mapFile(fileNamed("f.ir")).bytes);
  const Feeds feeds{{"x.1", tensor("f32[2]", {0, 1})}};

  NNModule script = converters::parseIrText(text);  // or loadModel("f.ir")
  NNModule model = transforms::lowerScript(script, {.samples = feeds});
  std::vector<TensorData> outputs = compile(model).run(feeds);
  std::string readable = converters::printIrText(model);

  CHECK(difference(outputs[0], tensor("f32[2]", {0, 0.7310586}), 1e-6) == "");
  CHECK_HAS(readable, "onnx::Sigmoid");
}

TEST_CASE("autodiff.md: a model gets gradients, jointly and as a pair") {
  const NNModule model = moduleOf("x f32[2]; w f32[2]", "x * w");

  NNModule joint = nom::withGradients(model, {.wrt = {"x"}});  // nom grad --wrt x
  nom::Gradient pair = nom::splitGradients(model);             // nom grad --split

  CHECK(show(joint) == "Mul(x, w), Mul(y0_grad, w)");
  CHECK(pair.df_output_vjps == std::vector<std::size_t>{0, 1});
}

TEST_CASE("builder.md: a layer is built, and then a loop") {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", {DType::Float32, {Dim::named("batch"), 2}});
  const Val w = b.constant(TensorData::of<float>({2, 2}, {1, 0, 0, 2}), "w");
  const Val h = b.op("MatMul", {x, w}) + 1.0;
  b.output(b.op("Softmax", {h}, {{"axis", -1}}), "y");

  const auto square = [](Builder& body, NodeRef /*trip*/, const std::vector<NodeRef>& carried) {
    return std::vector<NodeRef>{body.mul(carried[0], carried[0])};
  };
  b.output(b.loop(b.integer(3), {h}, square).front(), "eighth_power");

  CHECK(toString(h.type()) == "f32[batch,2]");
  const std::vector<TensorData> outputs = evaluate(module, {{"x", tensor("f32[1,2]", {1, 0.5})}});
  CHECK(difference(outputs[0], tensor("f32[1,2]", {0.5, 0.5}), 1e-6) == "");
  CHECK(difference(outputs[1], tensor("f32[1,2]", {256, 256}), 1e-6) == "");
}

TEST_CASE("compile.md: a model is run, also with a changed pipeline") {
  const NNModule model = moduleOf("x f32[2]", "Relu(x) + 1");

  const nom::Executable executable = nom::compile(model, {.threads = 2});
  const nom::Feeds feeds{{"x", TensorData::of<float>({-1, 2})}};
  const std::vector<TensorData> outputs = executable.run(feeds);

  std::size_t primitives = 0;
  const auto count = [&](Rewriter& rw) { primitives = rw.opsInOrder().size(); };
  const auto runner = [&](transforms::Pipeline& pipeline, NNModule& copy) {
    pipeline.insertAfter("lower", {"count", "counts the primitives", count});
    pipeline.leaveOut("dense");
    pipeline.run(copy);
  };
  const nom::Executable counted = nom::compile(model, {.runner = runner});

  CHECK(elementsToString(outputs[0]) == "[1, 3]");
  CHECK(elementsToString(counted.run(feeds)[0]) == "[1, 3]");
  CHECK(primitives == 2);
}

void drawPictures() {
  NNModule module = converters::loadModel(fileNamed("bert.ir"));
  const NNModule before = moduleOf("x f32[2]", "Neg(x)"), after = moduleOf("x f32[2]", "Abs(x)");
  const std::vector<NodeRef> nodes{module.opsInOrder().back()};
  Rewriter rw(module);
  const transforms::OptimizeOptions options{.rules = rules::parseRules("rule r: Tanh(x) => x")};

  using namespace nom::converters;
  savePicture(drawModel(module, {.open = {"layer.3"}}), "layer.svg");
  const Highlight match{Highlight::Kind::Match, nodes, "a note"};
  savePicture(drawModel(module, {.highlights = {match}}), "match.svg");
  savePicture(drawModel(module, {.isPage = true}), "model.html");
  savePicture(drawDiff(before, after).dot, "change.svg");

  Trace trace;
  rw.addListener(trace);
  nom::transforms::optimize(rw, options);
  trace.save("trace/index.html");

  for (const char* file : {"layer.svg", "match.svg", "change.svg", "trace/index.html"})
    std::cout << mapFile(file).bytes;
}

TEST_CASE("pictures.md: a scope, a match, a change and a trace are drawn") {
  const std::string pictures = outputOf(drawPictures);
  for (const char* part : {"layer.3", "a note", "Abs", "<script"}) CHECK_HAS(pictures, part);
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
