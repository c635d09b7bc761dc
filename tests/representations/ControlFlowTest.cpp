#include "nomnigraph/Graph/Algorithms.h"
#include "support/Branching.h"

namespace nom::test {
namespace {

using namespace repr;

std::string listed(const BasicBlockType<NNGraph>& block) {
  std::string text;
  for (const NodeRef op : block.getInstructions()) text += nn::getName(op) + " ";
  return text;
}

/// Each block as its operators and its successors.
Names listed(const NNCFGraph& flow) {
  Names blocks;
  for (const auto block : flow.getMutableNodes()) {
    std::string& text = blocks.emplace_back(listed(block->data()));
    for (const auto edge : block->getOutEdges())
      text += "F>T"[edge->data() + 1] + std::to_string(edge->head().id());
  }
  return blocks;
}

TEST_CASE("a nested If and Loop become basic blocks with labelled edges") {
  const NNModule module = branchInLoop();
  const NNCFGraph flow = deriveControlFlow(module);
  CHECK(listed(flow) == Names{"Exp >1", "Loop T2F6", "If T3F4", "Tanh >5", "Neg >5", ">1", "Abs "});
  CHECK(flow.functions.at("main").getNodesCount() == 7);
  CHECK(algorithm::immediatePostDominatorMap(&flow).at(flow.node(2)) == flow.node(5));
  CHECK(algorithm::tarjans(&flow).size() == 3);
  CHECK(listed(deriveControlFlow(NNModule())) == Names{""});
}

TEST_CASE("order, reachability and binaryMatch lead through blocks") {
  const NNModule module = branchInLoop();
  const std::vector<NodeRef> ops = module.opsInOrder();
  const auto named = [&](const char* name) { return *std::ranges::find(ops, name, nn::getName); };
  const NNGraph* graph = &module.dataFlow;
  CHECK(algorithm::isReachable(graph, named("Exp"), named("Tanh")));
  CHECK(algorithm::isReachable(graph, named("Tanh"), named("Abs")));
  CHECK_FALSE(algorithm::isReachable(graph, named("Tanh"), named("Neg")));
  const auto order = algorithm::topoSort(graph).nodes;
  CHECK(std::ranges::find(order, named("Tanh")) < std::ranges::find(order, named("If")));
  const auto passes = [&](NodeRef node) { return node == named("Tanh") || node == named("Abs"); };
  CHECK(algorithm::binaryMatch(graph, passes).size() == 2);
}

TEST_CASE("a basic block orders instructions, and loses those that are deleted") {
  NNGraph graph;
  const auto op = [&](const char* name) {
    return graph.createNode(std::make_unique<GenericOperator>(name));
  };
  const NodeRef a = op("a"), b = op("b"), c = op("c");
  NNCFGraph flow;
  auto& block = *flow.createNamedFunction("f")->mutableData();
  CHECK_FAILS(flow.createNamedFunction("f"), "'f' is taken");
  const auto anonymous = flow.createAnonymousFunction();
  CHECK(flow.functions.at("anonymous").hasNode(anonymous));

  block.pushInstructionNode(a);
  block.pushInstructionNode(c);
  block.insertInstructionBefore(b, c);
  CHECK_FAILS(block.insertInstructionBefore(b, a), "already");
  block.moveInstructionBefore(a, c);
  CHECK(listed(block) == "b a c ");
  block.moveInstructionBefore(c, b);
  block.moveInstructionBefore(b, b);
  CHECK(listed(block) == "c b a ");
  graph.deleteNode(b);
  CHECK_FALSE(block.hasInstruction(b));
  CHECK_FALSE(block.hasInstruction(op("d")));
  block.deleteInstruction(c);
  CHECK_FAILS(block.deleteInstruction(c), "does not have");
  CHECK(*block.getMutableInstructions() == std::vector{a});
}

TEST_CASE("edits by hand respect blocks") {
  NNModule module = branchInLoop();
  const std::vector<NodeRef> ops = module.opsInOrder();
  const NodeRef exp = ops[0], loop = ops[1], neg = ops[3], abs = ops[5];
  nn::insertOp<Relu>(module.dataFlow, nn::getInput(neg, 0), neg);
  nn::coalesceInsertedDataDependencies(&module);
  checkWellFormed(module);
  CHECK(listed(deriveControlFlow(module))[4] == "Relu Neg >5");

  const NNSubgraph whole({exp, loop});
  CHECK(nn::getInputs(whole).size() == 3);
  CHECK(nn::getOutputs(whole).size() == 1);
  const NodeRef result = nn::getOutput(loop);
  module.dataFlow.moveTail(abs->getInEdges()[0], nn::getOutput(neg));
  CHECK_FAILS(nn::coalesceInsertedDataDependencies(&module),
              "Abs (result 'y') cannot see the result of Neg");
  module.dataFlow.moveTail(abs->getInEdges()[0], result);

  module.replaceSubgraphWithOperator<GenericOperator>(whole, module.inputs(), {result},
                                                      "acme::All");
  nn::coalesceInsertedDataDependencies(&module);
  CHECK(listed(deriveControlFlow(module)) == Names{"acme::All Abs "});
  CHECK(module.dataFlow.getNodesCount() == 8);
}

}  // namespace
}  // namespace nom::test
