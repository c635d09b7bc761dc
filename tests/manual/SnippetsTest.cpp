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
