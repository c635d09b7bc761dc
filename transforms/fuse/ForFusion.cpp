// A reduction keeps its axes, and what drops
// them or broadcasts moves on towards the operator that undoes it, or really needs it.
#include <algorithm>
#include <numeric>

#include "Fuse.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The operand of the operator with this name that made `value`, or null.
NodeRef under(NodeRef value, std::string_view name) {
  const NodeRef op = nn::getProducer(value);
  return nn::isOperator(op, name) ? nn::getInput(op, 0) : NodeRef();
}

Val withOperands(Edit& edit, NodeRef op, const std::vector<NodeRef>& operands) {
  return edit.op(nn::getDef(op), operands, nn::get<NeuralNetOperator>(op)->getAttributes());
}

Val lastAxes(Edit& edit, std::size_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), -static_cast<std::int64_t>(count));
  return edit.ints(axes);
}

void keepReducedAxes(Edit& edit, NodeRef op) {
  const Val axes = lastAxes(edit, kernels::reducedLastAxes(op));
  const Val kept = edit.op(nn::getName(op), {nn::getInput(op, 0), axes});
  edit.replace(nn::getOutput(op), edit.op("Squeeze", {kept, axes}));
}

/// How many last axes the Squeeze that made `value` dropped, if it dropped no others; else 0.
std::size_t squeezedLastAxes(NodeRef value) {
  const NodeRef whole = under(value, "Squeeze");
  if (!whole || !nn::getType(whole).hasRank() || !nn::getType(value).hasRank()) return 0;
  const Dims &before = nn::getType(whole).dims(), &after = nn::getType(value).dims();
  return std::ranges::mismatch(after, before).in1 == after.end() ? before.size() - after.size() : 0;
}

void squeezeLater(Edit& edit, NodeRef op) {
  std::vector<NodeRef> operands = nn::getInputs(op);
  std::size_t count = 0;
  for (NodeRef& operand : operands) {
    const std::size_t own = squeezedLastAxes(operand);
    if (own == 0 && nn::getType(operand).hasRank() && nn::getType(operand).rank() == 0) continue;
    if (own == 0 || (count != 0 && own != count)) return;
    count = own;
    operand = under(operand, "Squeeze");
  }
  if (count > 0)
    edit.replace(nn::getOutput(op),
                 edit.op("Squeeze", {withOperands(edit, op, operands), lastAxes(edit, count)}));
}

/// f(Expand(x, s), y) is Expand(f(x, y), s), and often y has that shape already.
void expandLater(Edit& edit, NodeRef op) {
  std::vector<NodeRef> operands = nn::getInputs(op), shapes;
  for (NodeRef& operand : operands) {
    for (; under(operand, "Expand"); operand = under(operand, "Expand")) {
      const NodeRef shape = nn::getInput(nn::getProducer(operand), 1);
      if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
  }
  // More would pile up along a chain.
  constexpr std::size_t kMostShapes = 2;
  if (shapes.empty() || shapes.size() > kMostShapes) return;
  Val result = withOperands(edit, op, operands);
  for (const NodeRef shape : shapes) {
    if (!result.type().hasSameShape(nn::getType(nn::getOutput(op))))
      result = edit.op("Expand", {result, shape});
  }
  edit.replace(nn::getOutput(op), result);
}

void undoSqueeze(Edit& edit, NodeRef op) {
  const NodeRef whole = under(nn::getInput(op, 0), "Squeeze");
  if (nn::getType(whole).hasSameShape(nn::getType(nn::getOutput(op))))
    edit.replace(nn::getOutput(op), whole);
}

}  // namespace

std::vector<rules::StatementInfo> respellingSteps() {
  return {{"keep_reduced_axes", "C++", "has a reduction keep its axes, and a Squeeze drop them"},
          {"squeeze_later", "C++", "moves a Squeeze past a pointwise operator"},
          {"undo_squeeze", "C++", "drops a Squeeze whose axes are put back"},
          {"expand_later", "C++", "moves an Expand past a pointwise operator"}};
}

void respellForFusion(Rewriter& rw) {
  const auto reads = [](NodeRef op, std::string_view name) {
    return std::ranges::any_of(nn::getInputs(op),
                               [&](NodeRef operand) { return bool(under(operand, name)); });
  };
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op)) continue;
    const auto step = [&](std::string_view name, void (*change)(Edit&, NodeRef)) {
      return rw.apply(name, op, [&](Edit& edit) { change(edit, op); });
    };
    if (nn::hasTrait(op, Trait::KeepsElements) && under(nn::getInput(op, 0), "Squeeze")) {
      step("undo_squeeze", undoSqueeze);
    } else if (kernels::reducedLastAxes(op) > 0) {
      if (nn::get<NeuralNetOperator>(op)->getInt("keepdims") == 0)
        step("keep_reduced_axes", keepReducedAxes);
    } else if (reads(op, "Expand") && kernels::isFusible(op)) {
      step("expand_later", expandLater);
    } else if (reads(op, "Squeeze") && kernels::isFusible(op)) {
      step("squeeze_later", squeezeLater);
    }
  }
}

}  // namespace nom::transforms
