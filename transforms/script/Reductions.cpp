// Operators that combine the elements along some axes.
#include <cmath>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

bool isScalar(NodeRef x) { return nn::getType(x).hasRank() && rankOf(x) == 0; }

struct Axes {
  /// Empty for all.
  Ints list;
  bool keep = false;
};

Axes axesAt(const Call& c, std::size_t list, std::size_t keep) {
  // PyTorch lets a scalar be reduced along axis 0.
  const bool isListed = c.has(list) && !isScalar(c.tensorAt(0));
  return {isListed ? c.intsAt(list) : Ints(), c.flagAt(keep)};
}

NodeRef reduce(Call& c, const char* name, NodeRef x, const Axes& axes) {
  Nodes operands{x};
  if (!axes.list.empty()) operands.push_back(c.ints(axes.list));
  const NodeRef result = c.op(name, operands, {{"keepdims", std::int64_t{axes.keep}}});
  if (axes.list.empty() && !axes.keep) nn::get<Tensor>(result)->setType({dtypeOf(x), {}});
  return result;
}

/// Integers are summed as int64.
DType totalType(const Call& c, std::size_t index) {
  const DType own = dtypeOf(c.tensorAt(0));
  return c.dtypeAt(index, isFloating(own) ? own : DType::Int64);
}

NodeRef widened(Call& c, DType dtype) {
  return c.cast(c.cast(c.tensorAt(0), dtype), isFloating(dtype) ? working(dtype) : DType::Int64);
}

/// (self, dtype), or (self, dim, keepdim, dtype).
Item total(Call& c, const char* name) {
  const bool hasAxes = c.operands.size() > 2;
  const DType dtype = totalType(c, hasAxes ? 3 : 1);
  if (name == std::string_view("ReduceMean") && !isFloating(dtype)) {
    fail("the mean of integers needs a floating dtype");
  }
  return tensor(
      c.cast(reduce(c, name, widened(c, dtype), hasAxes ? axesAt(c, 1, 2) : Axes()), dtype));
}

Item extreme(Call& c, const char* name) {
  const DType dtype = dtypeOf(c.tensorAt(0));
  return tensor(c.cast(reduce(c, name, c.valueAs(0, working(dtype)), axesAt(c, 1, 2)), dtype));
}

Item position(Call& c, const char* name) {
  const NodeRef x = c.valueAs(0, working(dtypeOf(c.tensorAt(0))));
  const Axes axes = axesAt(c, 1, 2);
  const bool isFlat = axes.list.empty();
  const NodeRef found = c.op(
      name, {isFlat ? c.reshape(x, c.ints({-1})) : x},
      {{"axis", isFlat ? 0 : axes.list.front()}, {"keepdims", std::int64_t{axes.keep && !isFlat}}});
  return tensor(isFlat && axes.keep ? c.reshape(found, c.ints(Ints(rankOf(x), 1))) : found);
}

/// (self), (self, other), or (self, dim, keepdim) with positions.
Item maxOrMin(Call& c, const char* pairwise, const char* reduction, const char* where) {
  if (c.operands.size() == 2) return table().find(pairwise)->lower(c);
  if (c.operands.size() == 1) return extreme(c, reduction);
  return container(Kind::Tuple, {extreme(c, reduction), position(c, where)});
}

Item anyOrAll(Call& c, bool isAll) {
  if (c.operands.size() == 2) fail("it takes 1 or 3 operands");
  const NodeRef truth = c.cast(c.tensorAt(0), DType::Bool);
  const DType dtype = dtypeOf(c.tensorAt(0)) == DType::UInt8 ? DType::UInt8 : DType::Bool;
  if (c.has(1) && c.intsAt(1).empty()) return tensor(c.cast(truth, dtype));
  const NodeRef counted = c.cast(isAll ? c.op("Not", {truth}) : truth, DType::Int64);
  const NodeRef count = reduce(c, "ReduceSum", counted, axesAt(c, 1, 2));
  return tensor(c.cast(c.op(isAll ? "Equal" : "Greater", {count, c.integer(0)}), dtype));
}

/// (self, unbiased), or (self, dim, unbiased or correction, keepdim).
Item spread(Call& c, bool takeRoot, bool withMean) {
  const bool hasAxes = c.operands.size() > 2;
  const Axes axes = hasAxes ? axesAt(c, 1, 3) : Axes();
  const DType dtype = dtypeOf(c.tensorAt(0)), wide = working(dtype);
  if (!isFloating(dtype)) fail("it takes a floating tensor, not {}", toString(dtype));
  const NodeRef x = c.valueAs(0, wide);
  const NodeRef centred = c.op("Sub", {x, reduce(c, "ReduceMean", x, {axes.list, true})});

  NodeRef count = axes.list.empty() ? c.op("Size", {x}) : c.integer(1);
  for (const std::int64_t axis : axes.list) count = c.op("Mul", {count, c.size(x, axis)});
  const NodeRef correction = c.number(c.floatAt(hasAxes ? 2 : 1, 1), x);
  const NodeRef freedom = c.op("Relu", {c.op("Sub", {c.cast(count, wide), correction})});
  const NodeRef variance =
      c.op("Div", {reduce(c, "ReduceSum", c.op("Mul", {centred, centred}), axes), freedom});
  Item first = tensor(c.cast(takeRoot ? c.op("Sqrt", {variance}) : variance, dtype));
  if (!withMean) return first;
  return container(Kind::Tuple, {first, tensor(c.cast(reduce(c, "ReduceMean", x, axes), dtype))});
}

/// (self, p, dtype), or (self, p, dim, keepdim, dtype).
Item norm(Call& c) {
  const bool hasAxes = c.operands.size() > 3;
  const Axes axes = hasAxes ? axesAt(c, 2, 3) : Axes();
  const DType dtype = floating(totalType(c, hasAxes ? 4 : 2));
  const NodeRef x = widened(c, dtype), size = c.op("Abs", {x});
  const double p = c.floatAt(1, 2);
  NodeRef result;
  if (p == 1 || p == 2) {
    result = reduce(c, p == 1 ? "ReduceL1" : "ReduceL2", x, axes);
  } else if (std::isinf(p)) {
    result = reduce(c, p > 0 ? "ReduceMax" : "ReduceMin", size, axes);
  } else if (p == 0) {
    result = reduce(c, "ReduceSum", c.cast(c.cast(x, DType::Bool), dtypeOf(x)), axes);
  } else {
    const NodeRef sum = reduce(c, "ReduceSum", c.op("Pow", {size, c.number(p, x)}), axes);
    result = c.op("Pow", {sum, c.number(1 / p, x)});
  }
  return tensor(c.cast(result, dtype));
}

Item softmax(Call& c, const char* name) {
  const DType dtype = c.dtypeAt(2, dtypeOf(c.tensorAt(0)));
  const NodeRef x = widened(c, dtype);
  const NodeRef y =
      c.op(name, {isScalar(x) ? c.reshape(x, c.ints({1})) : x}, {{"axis", c.intAt(1)}});
  return tensor(c.cast(isScalar(x) ? c.reshape(y, c.ints({})) : y, dtype));
}

}  // namespace

void addReductions(Table& t) {
  t.add("sum", 1, 4, [](Call& c) { return total(c, "ReduceSum"); });
  t.add("mean", 1, 4, [](Call& c) { return total(c, "ReduceMean"); });
  t.add("prod", 1, 4, [](Call& c) { return total(c, "ReduceProd"); });
  t.add("amax", 1, 3, [](Call& c) { return extreme(c, "ReduceMax"); });
  t.add("amin", 1, 3, [](Call& c) { return extreme(c, "ReduceMin"); });
  t.add("argmax", 1, 3, [](Call& c) { return position(c, "ArgMax"); });
  t.add("argmin", 1, 3, [](Call& c) { return position(c, "ArgMin"); });
  t.add("max", 1, 3, [](Call& c) { return maxOrMin(c, "aten::maximum", "ReduceMax", "ArgMax"); });
  t.add("min", 1, 3, [](Call& c) { return maxOrMin(c, "aten::minimum", "ReduceMin", "ArgMin"); });
  t.add("any", 1, 3, [](Call& c) { return anyOrAll(c, false); });
  t.add("all", 1, 3, [](Call& c) { return anyOrAll(c, true); });
  t.add("var", 1, 4, [](Call& c) { return spread(c, false, false); });
  t.add("std", 1, 4, [](Call& c) { return spread(c, true, false); });
  t.add("var_mean", 1, 4, [](Call& c) { return spread(c, false, true); });
  t.add("std_mean", 1, 4, [](Call& c) { return spread(c, true, true); });
  t.add("norm linalg_vector_norm", 1, 5, norm);
  t.add("logsumexp", 2, 3, [](Call& c) {
    const DType dtype = floating(dtypeOf(c.tensorAt(0)));
    return tensor(c.cast(reduce(c, "ReduceLogSumExp", widened(c, dtype), axesAt(c, 1, 2)), dtype));
  });
  t.add("cumsum", 2, 3, [](Call& c) {
    const DType dtype = totalType(c, 2);
    const NodeRef x = widened(c, dtype);
    return tensor(c.cast(isScalar(x) ? x : c.op("CumSum", {x, c.indexAt(1)}), dtype));
  });
  t.add("softmax", 2, 3, [](Call& c) { return softmax(c, "Softmax"); });
  t.add("log_softmax", 2, 3, [](Call& c) { return softmax(c, "LogSoftmax"); });
}

}  // namespace nom::transforms::lowering
