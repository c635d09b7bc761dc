#include "nomnigraph/Representations/ControlFlow.h"

#include "nomnigraph/Graph/Algorithms.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::repr {
namespace {

using BlockRef = NNCFGraph::NodeRef;

BlockRef follow(NNCFGraph& flow, BlockRef from, int branch) {
  const BlockRef next = flow.createNode();
  flow.createEdge(from, next, branch);
  return next;
}

/// Appends a block's operators, and returns where control is after them. The recursion is over the
/// nesting of blocks, which is bounded.
BlockRef append(NNCFGraph& flow, BlockRef current, const Block& block) {
  for (const NodeRef node : block.operators()) {
    const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(node);
    const auto inner = op.getBlocks();
    const bool isPlain = inner.empty() || op.getDef().has(Trait::Isolated);
    const bool isIf =
        inner.size() == 2 && (op.getDef().has(Trait::Branches) || op.getName() == "prim::If");
    if (!isPlain && !isIf) current = follow(flow, current, kBranchAlways);
    current->mutableData()->pushInstructionNode(node);
    if (isPlain) continue;

    if (isIf) {
      // An ONNX file may list the branches in either order.
      const std::size_t then = inner[1]->name() == "then_branch" ? 1 : 0;
      const BlockRef thenEnd = append(flow, follow(flow, current, kBranchTrue), *inner[then]);
      const BlockRef elseEnd = append(flow, follow(flow, current, kBranchFalse), *inner[1 - then]);
      current = follow(flow, thenEnd, kBranchAlways);
      flow.createEdge(elseEnd, current, kBranchAlways);
    } else {
      for (const auto& body : inner) {
        const BlockRef end = append(flow, follow(flow, current, kBranchTrue), *body);
        flow.createEdge(end, current, kBranchAlways);
      }
      current = follow(flow, current, kBranchFalse);
    }
  }
  return current;
}

}  // namespace

NNCFGraph deriveControlFlow(const NNModule& module) {
  NNCFGraph flow;
  append(flow, flow.createNamedFunction("main"), module.body());
  flow.functions["main"] = algorithm::createSubgraph(&flow);
  return flow;
}

}  // namespace nom::repr
