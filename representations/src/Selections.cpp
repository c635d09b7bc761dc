// The boundary of a subgraph, and the edits that take one out of a module.
#include "nomnigraph/Representations/Selections.h"

#include <algorithm>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::repr {
namespace {

/// A subgraph's operators, and every instruction inside their blocks.
class Region {
 public:
  explicit Region(const NNSubgraph& subgraph) {
    for (const NodeRef node : subgraph.getNodes()) {
      if (node->data() && nn::is<NeuralNetOperator>(node)) members_.insert(node);
    }
    outer_.assign(members_.begin(), members_.end());
    // NOLINTNEXTLINE(modernize-loop-convert): it grows
    for (std::size_t done = 0; done < members_.size(); ++done) {
      if (nn::is<Return>(members_[done])) continue;
      for (const auto& block : nn::get<NeuralNetOperator>(members_[done])->getBlocks()) {
        for (const NodeRef inner : block->operators()) members_.insert(inner);
        members_.insert(block->terminator());
      }
    }
  }

  bool makes(NodeRef value) const {
    if (nn::hasProducer(value)) return members_.contains(nn::getProducer(value));
    const Block* home = nn::getDefiningBlock(value);
    return home && members_.contains(home->terminator());
  }

  /// An instruction outside that uses the value, or null.
  NodeRef outsideUser(NodeRef value) const {
    const Topology& topology = value.topology();
    for (const EdgeId edge : topology.outEdges(value.id())) {
      const NodeRef user = value.sibling(topology.head(edge));
      if (!members_.contains(user)) return user;
    }
    return nullptr;
  }

  RefSet<NodeRef> inputs() const {
    RefSet<NodeRef> values;
    for (const NodeRef member : members_) {
      for (const NodeRef value : nn::getInputs(member)) {
        if (!nn::isAbsent(value) && !makes(value)) values.insert(value);
      }
    }
    return values;
  }

  RefSet<NodeRef> outputs() const {
    RefSet<NodeRef> values;
    for (const NodeRef op : outer_) {
      const Block* home = nn::get<Instruction>(op)->getBlock();
      if (home && members_.contains(home->terminator())) continue;
      for (const NodeRef value : nn::getOutputs(op)) {
        if (nn::isAbsent(value)) continue;
        if (value->getOutDegree() == 0 || outsideUser(value)) values.insert(value);
      }
    }
    return values;
  }

  /// Deletes the operators with their results, and then the subgraph's values that lie loose.
  void erase(NNGraph& graph, const NNSubgraph& subgraph) const {
    for (const NodeRef op : outer_) {
      if (op.isLive()) detail::Editor::erase(graph, op);
    }
    for (const NodeRef node : subgraph.getNodes()) {
      if (node.isLive() && node->getInDegree() + node->getOutDegree() == 0 &&
          !nn::get<Tensor>(node)->isParameter()) {
        graph.deleteNode(node);
      }
    }
  }

 private:
  std::vector<NodeRef> outer_;
  RefSet<NodeRef> members_;
};

void requireRemovable(const NNGraph& graph, const NNSubgraph& subgraph, const char* edit) {
  for (const NodeRef node : subgraph.getNodes()) {
    if (!graph.hasNode(node) || !(nn::is<Tensor>(node) || nn::is<NeuralNetOperator>(node))) {
      fail("{}: the subgraph may hold only live operators and values of this module", edit);
    }
  }
}

void requireBoundary(const Region& region, const RefSet<NodeRef>& inputs,
                     const RefSet<NodeRef>& outputs) {
  for (const NodeRef value : inputs) {
    if (region.makes(value) || outputs.contains(value)) {
      fail("replaceSubgraph: {} is made by the subgraph, and so is no input", nn::describe(value));
    }
  }
  for (const NodeRef value : outputs) {
    const bool isTaken = nn::hasProducer(value)
                             ? !region.makes(value)
                             : nn::get<Tensor>(value)->isParameter() || nn::getConstant(value);
    if (isTaken) {
      fail("replaceSubgraph: {} comes from elsewhere, and so is no output", nn::describe(value));
    }
  }
  for (const NodeRef value : region.inputs()) {
    if (!inputs.contains(value) && !nn::getConstant(value)) {
      fail("replaceSubgraph: the subgraph reads {}; list it as an input", nn::describe(value));
    }
  }
  for (const NodeRef value : region.outputs()) {
    if (!outputs.contains(value)) {
      fail("replaceSubgraph: the subgraph gives {}; list it as an output", nn::describe(value));
    }
  }
}

/// The operator that makes every use of these results, or null.
NodeRef onlyUser(NodeRef op) {
  NodeRef user;
  for (const NodeRef value : nn::getOutputs(op)) {
    const Topology& topology = value.topology();
    for (const EdgeId edge : topology.outEdges(value.id())) {
      if (user && user.id() != topology.head(edge)) return nullptr;
      user = value.sibling(topology.head(edge));
    }
  }
  return nn::is<NeuralNetOperator>(user) ? user : nullptr;
}

}  // namespace

bool nn::hasUniqueConsumer(NodeRef op) { return bool(onlyUser(op)); }

bool nn::hasSingleOutputAndConsumer(NodeRef op) {
  return hasUniqueConsumer(op) && op->getOutDegree() == 1 && getOutput(op)->getOutDegree() == 1;
}

RefSet<NodeRef> nn::getInputs(const NNSubgraph& subgraph) { return Region(subgraph).inputs(); }

RefSet<NodeRef> nn::getOutputs(const NNSubgraph& subgraph) { return Region(subgraph).outputs(); }

void NNModule::replaceSubgraph(const NNSubgraph& subgraph, NodeRef op,
                               const std::vector<NodeRef>& inputs,
                               const std::vector<NodeRef>& outputs) {
  requireRemovable(dataFlow, subgraph, "replaceSubgraph");
  if (!dataFlow.hasNode(op) || !nn::is<NeuralNetOperator>(op) || subgraph.hasNode(op) ||
      op->getInDegree() + op->getOutDegree() > 0) {
    fail("replaceSubgraph: the replacement must be a new, unconnected operator of this module");
  }
  const auto isValue = [&](NodeRef node) { return dataFlow.hasNode(node) && nn::is<Tensor>(node); };
  const RefSet<NodeRef> results(outputs);
  if (!std::ranges::all_of(inputs, isValue) || !std::ranges::all_of(outputs, isValue) ||
      results.size() < outputs.size()) {
    fail("replaceSubgraph: inputs and outputs must be values of this module, and no output twice");
  }
  const Region region(subgraph);
  requireBoundary(region, RefSet<NodeRef>(inputs), results);

  for (const NodeRef value : inputs) dataFlow.createEdge(value, op);
  for (const NodeRef value : outputs) {
    for (const EdgeRef edge : value->getInEdges()) dataFlow.deleteEdge(edge);
    dataFlow.createEdge(op, value);
  }
  region.erase(dataFlow, subgraph);
}

void NNModule::deleteSubgraph(const NNSubgraph& subgraph) {
  requireRemovable(dataFlow, subgraph, "deleteSubgraph");
  const Region region(subgraph);
  RefSet<NodeRef> values = region.outputs();
  for (const NodeRef node : subgraph.getNodes()) {
    if (nn::is<Tensor>(node) && !nn::get<Tensor>(node)->isParameter()) values.insert(node);
  }
  for (const NodeRef value : values) {
    const bool isMadeOutside = nn::hasProducer(value) && !region.makes(value);
    if (const NodeRef other = isMadeOutside ? nn::getProducer(value) : region.outsideUser(value)) {
      fail("deleteSubgraph: {} would lose {}", nn::describe(other), nn::describe(value));
    }
  }
  region.erase(dataFlow, subgraph);
}

}  // namespace nom::repr
