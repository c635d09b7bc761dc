#include <algorithm>
#include <utility>

#include "Seen.h"
#include "Shapes.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// Of the values that hold the same sizes, however they were computed, the first is enough.
bool reuseEarlier(Rewriter& rw, Seen& seen, NodeRef value) {
  const Type& type = nn::getType(value);
  if (!type.elements()) return false;
  std::uint64_t hash = 0;
  for (const Dim& element : *type.elements()) {
    if (element.isUnknown()) return false;
    hash = hash * 0x100000001b3 + element.hash();
  }
  const NodeRef earlier =
      seen.findOrAdd(hash, nn::getDefiningBlock(value), value, [&](NodeRef each) {
        const Type& other = nn::getType(each);
        return other.elements() && *other.elements() == *type.elements() &&
               other.dtype() == type.dtype() && other.rank() == type.rank();
      });
  return earlier && rw.replace(value, earlier);
}

/// A constant Reshape target from `from` to `to`, in which 0 copies a size. -1 cannot be worked out
/// beside a size that may be 0, unless the model had it at `inferred` anyway.
std::optional<Ints> constantTarget(const Dims& from, const Dims& to,
                                   std::optional<std::size_t> inferred) {
  const bool isOnlyOne =
      std::ranges::count_if(to, [](const Dim& dim) { return !dim.isConstant(); }) == 1;
  Ints target;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    const std::optional<std::int64_t> size = to[axis].constant();
    const bool isCopy = axis < from.size() && from[axis] == to[axis];
    if (size == 0 || (!size && !isCopy && !isOnlyOne && axis != inferred)) return std::nullopt;
    target.push_back(size ? *size : isOnlyOne || !isCopy ? -1 : 0);
  }
  return target;
}

/// The axes of `to` that are new, if it is `from` with sizes of 1 put in.
std::optional<Ints> insertedAxes(const Dims& from, const Dims& to) {
  Ints axes;
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (next < from.size() && from[next] == to[axis]) {
      ++next;
    } else if (to[axis] == 1) {
      axes.push_back(static_cast<std::int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return next == from.size() ? std::optional(axes) : std::nullopt;
}

/// Where a Reshape's own target has its -1.
std::optional<std::size_t> inferredAxis(NodeRef op) {
  if (nn::getName(op) != "Reshape") return std::nullopt;
  const NodeRef target = nn::getInput(op, 1);
  const TensorData* data = nn::getConstant(target);
  const Dims* tracked = nn::getType(target).elements();
  for (std::size_t axis = 0; axis < nn::getType(nn::getOutput(op)).rank(); ++axis) {
    if (data ? data->intAt(static_cast<std::int64_t>(axis)) == -1
             : tracked && (*tracked)[axis] == -1)
      return axis;
  }
  return std::nullopt;
}

/// `source` in the shape of `op`'s result, by at most one operator with constant operands; or null.
NodeRef reshapeDirectly(Edit& edit, NodeRef source, NodeRef op) {
  if (!nn::getType(source).hasRank()) return nullptr;
  const Dims &from = nn::getType(source).dims(), &to = nn::getType(nn::getOutput(op)).dims();
  if (from == to) return source;
  if (const auto axes = insertedAxes(from, to))
    return edit.op("Unsqueeze", {source, edit.ints(*axes)});
  if (const auto axes = insertedAxes(to, from))
    return edit.op("Squeeze", {source, edit.ints(*axes)});
  const auto target = constantTarget(from, to, inferredAxis(op));
  return target && !to.empty() ? NodeRef(edit.op("Reshape", {source, edit.ints(*target)}))
                               : nullptr;
}

bool isView(NodeRef op) {
  return op && nn::hasTrait(op, Trait::KeepsElements) && !nn::hasTrait(op, Trait::Structural);
}

/// Skips the reshapes before this one, and spells its target as a constant, as far as each can be.
void shortenView(Edit& edit, NodeRef op) {
  constexpr std::size_t kLongestChain = 8;
  std::vector<NodeRef> sources{nn::getInput(op, 0)};
  while (sources.size() < kLongestChain && isView(nn::getProducer(sources.back()))) {
    sources.push_back(nn::getInput(nn::getProducer(sources.back()), 0));
  }
  const NodeRef second = nn::getInput(op, 1);
  const bool isComputed = second && !nn::isAbsent(second) && !nn::getConstant(second);
  for (std::size_t index = sources.size(); index-- > (isComputed ? 0 : 1);) {
    if (const NodeRef direct = reshapeDirectly(edit, sources[index], op))
      return edit.replace(nn::getOutput(op), direct);
  }
  // With allowzero, a target means the same whatever it is applied to.
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (sources.size() > 1 && data.hasAttribute("allowzero") && data.getInt("allowzero") != 0) {
    edit.replace(nn::getOutput(op),
                 edit.op("Reshape", {sources.back(), second}, data.getAttributes()));
  }
}

/// A size that an Expand leaves as it is can be asked for as 1.
void shortenExpand(Edit& edit, NodeRef op) {
  const NodeRef source = nn::getInput(op, 0);
  if (nn::getConstant(nn::getInput(op, 1)) || !nn::getType(source).hasRank()) return;
  const Dims &from = nn::getType(source).dims(), &to = nn::getType(nn::getOutput(op)).dims();
  Ints target;
  for (std::size_t axis = 0, lead = to.size() - from.size(); axis < to.size(); ++axis) {
    const bool isKept = axis >= lead && from[axis - lead] == to[axis];
    if (!isKept && !to[axis].isConstant()) return;
    target.push_back(isKept ? 1 : to[axis].constant().value_or(1));
  }
  edit.replace(nn::getOutput(op), edit.op("Expand", {source, edit.ints(target)}));
}

/// Whether anything needs more of a value than its shape, but for the operator `user`.
bool isReadWhole(NodeRef value, NodeRef user) {
  const std::vector<NodeRef> users = nn::getConsumers(value);
  return users.size() < value->getOutDegree() ||
         std::ranges::any_of(
             users,
             [&](NodeRef each) { return each != user && !nn::hasTrait(each, Trait::ReadsShape); });
}

/// A value that is computed for its sizes alone can go, if one before it has those sizes too.
void askEarlier(Edit& edit, NodeRef op) {
  constexpr int kFarthest = 8;
  const Dims* sizes = nn::getType(nn::getOutput(op)).elements();
  NodeRef source = nn::getInput(op, 0), user = op;
  std::int64_t start = 0;
  const auto hasSizes = [&](NodeRef value) {
    if (!nn::getType(value).hasRank()) return false;
    const Dims& dims = nn::getType(value).dims();
    const auto found = std::ranges::search(dims, *sizes);
    if (!found.empty()) start = found.begin() - dims.begin();
    return !found.empty();
  };
  for (int step = 0; sizes && step < kFarthest && source->getOutDegree() <= kFarthest &&
                     nn::hasProducer(source) && !isReadWhole(source, user);
       ++step) {
    const std::vector<NodeRef> operands = nn::getInputs(nn::getProducer(source));
    const auto earlier = std::ranges::find_if(operands, hasSizes);
    if (earlier == operands.end()) break;
    user = nn::getProducer(std::exchange(source, *earlier));
  }
  if (user == op) return;
  const bool isAll = nn::getType(source).rank() == sizes->size();
  edit.replace(nn::getOutput(op),
               edit.op("Shape", {source},
                       isAll ? Attributes()
                             : Attributes{{"start", start}, {"end", start + std::ssize(*sizes)}}));
}

void collapseAll(Rewriter& rw) {
  const OpDef& expand = operatorNamed("Expand");
  Seen sizes(rw);
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op) || op->getOutDegree() != 1 || !nn::getType(nn::getOutput(op)).hasRank())
      continue;
    if (reuseEarlier(rw, sizes, nn::getOutput(op))) continue;
    if (isView(op)) {
      rw.apply(op, [&](Edit& edit) { shortenView(edit, op); });
    } else if (nn::isOperator(op, "Shape")) {
      rw.apply(op, [&](Edit& edit) { askEarlier(edit, op); });
    } else if (nn::isOperator(op, expand)) {
      rw.apply(op, [&](Edit& edit) { shortenExpand(edit, op); });
    }
  }
}

}  // namespace

Pass collapseShapes() {
  return {"collapse_shapes", "computes each size once, and joins reshapes under a constant target",
          collapseAll};
}

}  // namespace nom::transforms
