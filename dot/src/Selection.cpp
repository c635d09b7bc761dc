#include "Selection.h"

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters {
namespace {

using namespace repr;

std::vector<NodeRef> operatorsAt(NodeRef value) {
  std::vector<NodeRef> ops = nn::getConsumers(value);
  if (nn::hasProducer(value)) ops.push_back(nn::getProducer(value));
  return ops;
}

NodeRef nodeNamed(const NNModule& module, const std::string& name) {
  std::vector<std::string> names;
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Return>(node)) continue;
    const std::string& own =
        nn::is<Tensor>(node) ? nn::getName(node) : nn::get<NeuralNetOperator>(node)->getLabel();
    if (own == name) return node;
    if (!own.empty()) names.push_back(own);
  }
  fail("the model has no node or value '{}'{}", name, didYouMean(name, names));
}

}  // namespace

bool isShared(NodeRef value) { return value->getOutDegree() > 5; }

std::vector<bool> selectOperators(const NNModule& module, const PictureOptions& options) {
  std::vector<bool> shown(module.dataFlow.topology().nodeIdBound(), options.around.empty());
  if (options.around.empty()) return shown;

  const NodeRef centre = nodeNamed(module, options.around);
  const bool isValue = nn::is<Tensor>(centre);
  std::vector<NodeRef> ring = isValue ? operatorsAt(centre) : std::vector{centre};
  for (int distance = isValue ? std::min(1, options.depth) : 0;
       distance <= options.depth && !ring.empty(); ++distance) {
    std::vector<NodeRef> next;
    for (const NodeRef op : ring) {
      if (shown[op.id()]) continue;
      shown[op.id()] = true;
      for (const auto& values : {nn::getInputs(op), nn::getOutputs(op)}) {
        for (const NodeRef value : values) {
          const bool spreads =
              !nn::getConstant(value) && (!isShared(value) || nn::getProducer(value) == centre);
          if (spreads) std::ranges::copy(operatorsAt(value), std::back_inserter(next));
        }
      }
    }
    ring = std::move(next);
  }
  // A block is drawn with the operator that holds it.
  for (const NodeRef op : module.opsInOrder()) {
    NodeRef owner = shown[op.id()] ? nn::get<Instruction>(op)->getBlock()->owner() : nullptr;
    for (; owner; owner = nn::get<Instruction>(owner)->getBlock()->owner())
      shown[owner.id()] = true;
  }
  return shown;
}

}  // namespace nom::converters
