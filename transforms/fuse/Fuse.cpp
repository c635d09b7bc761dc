// Replacing each group by a prim::FusionGroup.
#include <algorithm>
#include <unordered_set>

#include "Fuse.h"
#include "Grouping.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// What a group takes from outside, and what it gives back.
class Boundary {
 public:
  Boundary(const Group& group, const std::unordered_set<NodeRef>& allViews)
      : allViews_(allViews), inside_(group.members.begin(), group.members.end()) {
    for (const NodeRef op : group.members) {
      // A reduction's axes stay a constant.
      for (const NodeRef operand : nn::hasTrait(op, Trait::Pointwise)
                                       ? nn::getInputs(op)
                                       : std::vector{nn::getInput(op, 0)}) {
        if (!kernels::isImmediate(operand)) read(operand);
      }
      const auto leaves = [&](EdgeRef use) { return !inside_.contains(use->head()); };
      if (std::ranges::any_of(nn::getOutput(op)->getOutEdges(), leaves))
        results.push_back(nn::getOutput(op));
    }
  }

  /// The views come after those that they read.
  std::vector<NodeRef> operands, views, results;

 private:
  void read(NodeRef value) {
    const NodeRef producer = nn::getProducer(value);
    if (inside_.contains(producer)) return;
    const bool isView = allViews_.contains(producer);
    if (isView) read(nn::getInput(producer, 0));
    std::vector<NodeRef>& list = isView ? views : operands;
    if (std::ranges::count(list, isView ? producer : value) == 0)
      list.push_back(isView ? producer : value);
  }

  const std::unordered_set<NodeRef>& allViews_;
  std::unordered_set<NodeRef> inside_;
};

void replaceByGroup(Edit& edit, const Group& group, const Boundary& boundary) {
  Attributes attributes;
  if (group.rowAxes > 0) attributes = {{"row_axes", static_cast<std::int64_t>(group.rowAxes)}};
  const NodeRef fused =
      edit.begin(operatorNamed("prim::FusionGroup"), boundary.operands, std::move(attributes));
  Builder body = edit.addBlock(fused, "subgraph");
  Cloner cloner;
  for (const NodeRef operand : boundary.operands)
    cloner.map(operand, body.input(nn::getName(operand), nn::getType(operand)));
  // Sizes and axes stay constants, even where the group also loads them.
  const auto cloneWithConstants = [&](NodeRef op) {
    Cloner alone;
    alone.map(nn::getInput(op, 0), cloner.valueFor(body, nn::getInput(op, 0)));
    alone.cloneOperator(body, op);
    for (const NodeRef result : nn::getOutputs(op))
      cloner.map(result, alone.valueFor(body, result));
  };
  for (const NodeRef view : boundary.views) cloneWithConstants(view);
  for (const NodeRef op : group.members) {
    if (nn::hasTrait(op, Trait::Pointwise)) {
      cloner.cloneOperator(body, op);
    } else {
      cloneWithConstants(op);
    }
  }
  for (const NodeRef result : boundary.results) body.output(cloner.valueFor(body, result));
  for (std::size_t index = 0; const NodeRef result : edit.finish(fused, boundary.results.size()))
    edit.replace(boundary.results[index++], result);
}

}  // namespace

void fuse(Rewriter& rw, bool join) {
  if (join) respellForFusion(rw);
  const Grouping grouping = findGroups(rw.module(), join);
  for (const Group& group : grouping.groups) {
    rw.apply("fuse", group.members.back(),
             [&](Edit& edit) { replaceByGroup(edit, group, Boundary(group, grouping.views)); });
  }
}

}  // namespace nom::transforms
