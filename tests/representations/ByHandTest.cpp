// Building, matching and editing an NNGraph in the manner of the original nomnigraph.
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Transformations/Match.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;

struct NNEquality {
  static bool equal(const NNGraph::NodeRef& a, const NNGraph::NodeRef& b) {
    if (!nn::is<NeuralNetOperator>(a) || !nn::is<NeuralNetOperator>(b)) return false;
    const auto *left = nn::get<NeuralNetOperator>(a), *right = nn::get<NeuralNetOperator>(b);
    return left->getKind() == right->getKind() &&
           (left->getKind() != NeuralNetOperator::NNKind::GenericOperator ||
            left->getName() == right->getName());
  }
};

template <typename T>
NodeRef only(const NNModule& module) {
  const std::vector<NodeRef> nodes = nn::filter<T>(module);
  REQUIRE(nodes.size() == 1);
  return nodes[0];
}

using Exp = TableOperator<"Exp">;
using Neg = TableOperator<"Neg">;
using Tanh = TableOperator<"Tanh">;

std::string coalesced(NNModule& module) {
  nn::coalesceInsertedDataDependencies(&module);
  checkWellFormed(module);
  return show(module);
}

TEST_CASE("an operator is a Relu however it was made") {
  const NNModule module = moduleOf("x f32[2]", "Relu(Tanh(x))");
  const NodeRef relu = only<Relu>(module);
  CHECK(nn::get<Relu>(relu)->getKind() == NeuralNetOperator::NNKind::Relu);
  CHECK(nn::dataIterator<Tanh>(module.dataFlow).at(0).first->getName() == "Tanh");
  CHECK(nn::nodeIterator<NeuralNetData>(module.dataFlow).size() == 3);
  CHECK(isa<Instruction>(relu->data()));
  CHECK(dyn_cast<Conv>(relu->data().get()) == nullptr);
  CHECK_FAILS(cast<Tensor>(relu->data()), "ask isa first");
  CHECK_FAILS(nn::get<Conv>(relu), "is no Conv");
  CHECK_FAILS(nn::is<TableOperator<"Rleu">>(relu), "did you mean 'Relu'");

  struct Device : Annotation {
    int number = 3;
  };
  CHECK(nn::get<Relu>(relu)->getAnnotation() == nullptr);
  nn::get<Relu>(relu)->setAnnotation(std::make_unique<Device>());
  CHECK(dynamic_cast<Device&>(*nn::get<Relu>(relu)->getMutableAnnotation()).number == 3);
}

TEST_CASE("Match tells generic operators apart by their names") {
  NNGraph graph, pattern;
  graph.createNode(std::make_unique<Relu>());
  graph.createNode(std::make_unique<GenericOperator>("acme::A"));
  const NodeRef wanted = graph.createNode(std::make_unique<GenericOperator>("acme::B"));
  pattern.createNode(std::make_unique<GenericOperator>("acme::B"));
  const auto found = Match<NNGraph, NNEquality>(pattern).match(graph);
  REQUIRE(found.size() == 1);
  CHECK(found[0].hasNode(wanted));
}

TEST_CASE("a graph that is wired by hand, last operator first, becomes a model") {
  NNModule module;
  NNGraph& graph = module.dataFlow;
  const NodeRef relu = nn::createOperator<Relu>(&module), add = nn::createOperator<Add>(&module);
  const NodeRef x = graph.createNode(std::make_unique<Tensor>("x", type("f32[2]")));
  graph.createEdge(x, add);
  graph.createEdge(x, add);
  graph.createEdge(nn::createOutput(&module, add, "sum"), relu);
  Builder(module).output(nn::createOutput(&module, relu, "y"));

  CHECK(coalesced(module) == "Relu(Add(x, x))");
  CHECK(module.inputs() == std::vector{x});
  CHECK(toString(nn::getType(module.outputs()[0])) == "f32[2]");
  const Scratch scratch;
  converters::saveModel(module, scratch / "m.onnx");
  NNModule read = converters::loadModel(scratch / "m.onnx");
  CHECK(coalesced(read) == "Relu(Add(x, x))");
  read.dataFlow.deleteNode(only<Add>(read));
  CHECK_FAILS(coalesced(read), "nothing makes 'sum'");
  CHECK(nn::getName(module.createUniqueDataNode()) != nn::getName(module.createUniqueDataNode()));
}

TEST_CASE("a Sum and a Relu are fused by a MatchGraph") {
  NNModule module = moduleOf("a f32[2]; b f32[2]", "Relu(Sum(a, b))");
  nn::NNMatchGraph pattern;
  const auto operands = pattern.createNode(nn::matchExternalTensorNode().count(2));
  const auto sum = pattern.createNode(nn::is<Sum>), between = pattern.createNode(nn::is<Tensor>),
             relu = pattern.createNode(nn::is<Relu>);
  pattern.createEdge(operands, sum);
  pattern.createEdge(sum, between);
  pattern.createEdge(between, relu);

  pattern.replaceSubgraph(module.dataFlow, relu, [&](NNGraph&, NodeRef root, const auto& match) {
    module.replaceSubgraphWithOperator<GenericOperator>(*match.getMatchedSubgraph(),
                                                        match.getMatchedNodes(operands),
                                                        nn::getOutputs(root), "acme::SumRelu");
    return true;
  });
  CHECK(coalesced(module) == "acme::SumRelu(a, b)");
  CHECK(module.dataFlow.getNodesCount() == 4 + 1);  // and the Return
}

TEST_CASE("a subgraph's boundary counts what the module returns, and must be covered") {
  NNModule module = moduleOf("x f32[2]", "Tanh(Exp(x))");
  const NodeRef x = module.inputs()[0], exp = only<Exp>(module), tanh = only<Tanh>(module);
  const NodeRef inner = nn::getOutput(exp), y = nn::getOutput(tanh);
  const NNSubgraph both({exp, inner, tanh});
  CHECK(nn::hasSingleOutputAndConsumer(exp));
  CHECK_FALSE(nn::hasUniqueConsumer(tanh));
  CHECK(nn::getOutputs(both).size() == 1);
  Builder(module).output(inner, "inner");
  CHECK_FALSE(nn::hasSingleOutputAndConsumer(exp));
  CHECK(nn::getOutputs(both).contains(inner));
  CHECK(nn::getInputs(both)[0] == x);

  const auto fuse = [&](const std::vector<NodeRef>& inputs, const std::vector<NodeRef>& outputs) {
    module.replaceSubgraphWithOperator<GenericOperator>(both, inputs, outputs, "acme::Both");
  };
  const std::size_t nodes = module.dataFlow.getNodesCount();
  CHECK_FAILS(fuse({x}, {y}), "gives 'inner'; list it as an output");
  CHECK_FAILS(fuse({}, {y, inner}), "reads 'x'; list it as an input");
  CHECK_FAILS(fuse({x, inner}, {y}), "is no input");
  CHECK_FAILS(fuse({x}, {y, y}), "no output twice");
  CHECK_FAILS(module.deleteSubgraph(both), "would lose 'inner'");
  CHECK(module.dataFlow.getNodesCount() == nodes);
  fuse({x}, {y, inner});
  coalesced(module);
  CHECK(operatorNames(module) == Names{"acme::Both"});
}

TEST_CASE("the nn:: edits keep operands in their places") {
  NNModule module = moduleOf("a f32[2]; b f32[2]", "Exp(a) - b");
  NNGraph& graph = module.dataFlow;
  const NodeRef exp = only<Exp>(module), sub = only<TableOperator<"Sub">>(module);
  const NodeRef relu = nn::insertOp<Relu>(graph, nn::getOutput(exp), sub);
  nn::insertOp<Neg>(graph, sub, nn::getOutput(sub));
  CHECK(coalesced(module) == "Neg(Sub(Relu(Exp(a)), b))");
  CHECK(nn::getName(module.outputs()[0]) == "y0");
  CHECK_FAILS(nn::insertOp<Relu>(graph, exp, sub), "neither an operand nor the producer");

  CHECK_FAILS((nn::convertNode<Tanh, Conv>(graph, relu)), "is no Conv");
  const NodeRef tanh = nn::convertNode<Tanh, Relu>(graph, relu);
  CHECK(coalesced(module) == "Neg(Sub(Tanh(Exp(a)), b))");

  const NodeRef add = nn::createOperator<Add>(&module);
  nn::replaceAsConsumer(sub, add);
  nn::replaceProducer(nn::getOutput(sub), add);
  nn::replaceAllUsesWith(nn::getOutput(tanh), module.inputs()[0]);
  module.deleteSubgraph(NNSubgraph({sub, exp, tanh}));
  CHECK(coalesced(module) == "Neg(Add(a, b))");
  CHECK(operatorNames(module) == Names{"Add", "Neg"});
}

TEST_CASE("coalescing refuses a graph that is no model") {
  NNModule module = moduleOf("x f32[2]; z f32[3]", "Tanh(Exp(x))");
  NNGraph& graph = module.dataFlow;
  const NodeRef exp = only<Exp>(module), tanh = only<Tanh>(module);
  const auto refusal = [&](NodeRef tail, NodeRef head) {
    const EdgeRef edge = graph.createEdge(tail, head);
    const std::string message = errorOf([&] { coalesced(module); });
    graph.deleteEdge(edge);
    return message;
  };
  CHECK_HAS(refusal(exp, tanh), "an edge runs from 'Exp' to 'Tanh'");
  CHECK_HAS(refusal(exp, nn::getOutput(tanh)), "'y0' has 2 producers");
  CHECK_HAS(refusal(exp, module.inputs()[1]), "'z' is an input or a constant");
  CHECK_HAS(refusal(nn::getOutput(tanh), exp),
            "cycle: Exp needs Tanh (result 'y0'), which needs the first");
  CHECK_HAS(refusal(module.inputs()[1], tanh), "takes at most 1 operand");
  CHECK(coalesced(module) == "Tanh(Exp(x))");

  CHECK_HAS(refusal(module.inputs()[1], nn::convertNode<Add>(graph, tanh)), "Add (result 'y0'): ");
  graph.deleteNode(module.body().terminator());
  CHECK_FAILS(coalesced(module), "the Return of the module is gone");
}

}  // namespace
}  // namespace nom::test
