// The table of helpers, and those for reductions and for operators that move elements.
#include "HelperTable.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::autodiff {
namespace {

using namespace repr;

const TensorData* constantAt(const Forward& f, std::size_t index) {
  return f.has(index) ? nn::getConstant(f.operands[index]) : nullptr;
}

bool hasRank(NodeRef value) { return nn::getType(value).hasRank(); }

std::int64_t axisOf(const Forward& f) {
  return static_cast<std::int64_t>(
      wrapAxis(f.op->getInt("axis"), nn::getType(f.operands[0]).rank()));
}

// Reductions.

NodeRef keepDims(Builder& e, NodeRef reduced, const Forward& f) {
  // Without axes, the result is a scalar or has lost no axis.
  if (f.op->getInt("keepdims") != 0 || !f.has(1)) return reduced;
  const TensorData* axes = constantAt(f, 1);
  return axes ? e.unsqueeze(reduced, axes->toInts()) : e.op("Unsqueeze", {reduced, f.operands[1]});
}

NodeRef reduceAlike(Builder& e, const char* reduction, NodeRef x, const Forward& f) {
  return e.op(reduction, f.has(1) ? Nodes{x, f.operands[1]} : Nodes{x},
              {{"noop_with_empty_axes", f.op->getInt("noop_with_empty_axes")}});
}

NodeRef share(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef x = f.operands[0];
  const TensorData* axes = constantAt(f, 1);
  NodeRef count = e.integer(1);
  if (hasRank(x) && (axes || !f.has(1))) {
    const std::vector<bool> isReduced =
        reducedAxes(*f.op, axes ? axes->toInts() : Ints(), nn::getType(x).rank());
    for (std::int64_t axis = 0; axis < rankOf(x); ++axis) {
      if (isReduced[static_cast<std::size_t>(axis)]) count = e.mul(count, e.size(x, axis));
    }
  } else {
    const NodeRef results = e.op("Size", {f.result});
    count = e.div(e.op("Size", {x}), ifLess(e, results, count, count, results));
  }
  // A 16-bit float cannot hold the count.
  const DType dtype = dtypeOf(x), wide = isHalf(dtype) ? DType::Float32 : dtype;
  return e.cast(e.div(e.cast(gradient, wide), e.cast(count, wide)), dtype);
}

/// The operands of a Max or a Min that equal its result share the gradient equally.
Nodes amongEqual(Builder& e, const BodyCall& call) {
  const NodeRef gradient = call.operands[0], result = call.operands[1];
  const NodeRef zero = e.number(0, result), one = e.number(1, result);
  Nodes wins;
  NodeRef count;
  const bool isMin = nn::isOperator(nn::getProducer(result), "Min");
  for (const NodeRef operand : Forward(result, isMin ? "Min" : "Max").operands) {
    wins.push_back(e.op("Equal", {operand, result}));
    const NodeRef counted = e.op("Where", {wins.back(), one, zero});
    count = count ? e.add(count, counted) : counted;
  }
  const NodeRef part = e.div(gradient, e.op("Max", {count, one}));
  for (NodeRef& each : wins) each = e.op("Where", {each, part, zero});
  return wins;
}

// Movement.

/// For any operator that only moves its first operand's elements: it is run on their positions.
NodeRef retrace(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef x = f.operands[0], count = e.count(x);
  Nodes operands = f.operands;
  operands[0] = e.reshape(e.positions(count), e.shape(x));
  const NodeRef sources = e.op(f.op->getName(), operands, f.op->getAttributes());
  return e.reshape(scatterAdd(e, count, e.flat(sources), e.flat(gradient), 0), e.shape(x));
}

/// Undoes the picking of a list of indices along an axis that has the extent `size`.
NodeRef spreadAlong(Builder& e, NodeRef gradient, NodeRef indices, std::int64_t axis,
                    NodeRef size) {
  Nodes sizes;
  Ints others;
  for (std::int64_t each = 0; each < rankOf(gradient); ++each) {
    sizes.push_back(each == axis ? size : e.extent(gradient, each));
    if (each != axis) others.push_back(each);
  }
  const NodeRef everywhere = e.op("Expand", {e.unsqueeze(indices, others), e.shape(gradient)});
  return scatterAdd(e, e.concat(sizes), everywhere, gradient, axis);
}

NodeRef ungather(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef x = f.operands[0], indices = f.operands[1];
  if (!hasRank(x)) return retrace(e, gradient, f);
  const std::int64_t axis = axisOf(f);
  Nodes sizes;
  for (std::int64_t each = 0; each < rankOf(x); ++each)
    sizes.push_back(each == axis ? e.count(indices) : e.extent(x, each));
  return spreadAlong(e, e.reshape(gradient, e.concat(sizes)), e.flat(indices), axis,
                     e.extent(x, axis));
}

NodeRef unslice(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef x = f.operands[0];
  const auto starts = elementsOf(f.operands[1]);
  if (!hasRank(x) || !hasRank(gradient) || !starts || (f.has(3) && !constantAt(f, 3)) ||
      (f.has(4) && !constantAt(f, 4))) {
    return retrace(e, gradient, f);
  }
  const Ints axes = f.has(3) ? constantAt(f, 3)->toInts() : axisRange(0, std::ssize(*starts));
  const Ints steps = f.has(4) ? constantAt(f, 4)->toInts() : Ints(axes.size(), 1);
  if (axes.empty()) return gradient;
  const std::size_t rank = nn::getType(x).rank();
  const NodeRef zero = e.ints({0});
  Nodes pads(2 * rank, zero);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const auto bound = [&](std::size_t operand) {
      return e.cast(
          e.op("Gather", {f.operands[operand], e.ints({static_cast<std::int64_t>(index)})}),
          DType::Int64);
    };
    const std::size_t at = wrapAxis(axes[index], rank);
    const auto axis = static_cast<std::int64_t>(at);
    const NodeRef size = e.extent(x, axis);
    if (steps[index] != 1) {
      const NodeRef picked =
          e.op("Slice", {e.positions(size), bound(1), bound(2), zero, e.ints({steps[index]})});
      gradient = spreadAlong(e, gradient, picked, axis, size);
      continue;
    }
    if (const NodeRef start = bound(1); (*starts)[index] != 0) {
      const NodeRef wrapped = e.add(start, size);
      pads[at] = ifLess(e, start, zero, ifLess(e, wrapped, zero, zero, wrapped),
                        ifLess(e, start, size, start, size));
    }
    pads[rank + at] = e.sub(e.sub(size, pads[at]), e.extent(gradient, axis));
  }
  return e.op("Pad", {gradient, e.concat(pads)});
}

Nodes unconcat(Builder& e, const BodyCall& call) {
  const Forward f(call.operands[1], "Concat");
  const NodeRef gradient = call.operands[0];
  const std::int64_t axis = f.op->getInt("axis");
  Nodes sizes;
  for (const NodeRef part : f.operands) sizes.push_back(e.extent(part, axis));
  // The types of a Split take time that is quadratic in its parts.
  constexpr std::size_t kMostParts = 64;
  if (sizes.size() <= kMostParts)
    return e.ops(sizes.size(), "Split", {gradient, e.concat(sizes)}, {{"axis", axis}});
  Nodes parts;
  NodeRef start = e.ints({0});
  const NodeRef axes = e.ints({axis});
  for (const NodeRef size : sizes) {
    const TensorData *from = nn::getConstant(start), *length = nn::getConstant(size);
    const NodeRef end =
        from && length ? e.ints({from->intAt(0) + length->intAt(0)}) : e.add(start, size);
    parts.push_back(e.op("Slice", {gradient, std::exchange(start, end), end, axes}));
  }
  return parts;
}

NodeRef untile(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef x = f.operands[0];
  if (!hasRank(x) || rankOf(x) == 0 || 2 * nn::getType(x).rank() > kMaxRank)
    return retrace(e, gradient, f);
  Nodes sizes;
  Ints copies;
  for (std::int64_t axis = 0; axis < rankOf(x); ++axis) {
    copies.push_back(2 * axis);
    sizes.push_back(e.op("Gather", {f.operands[1], e.ints({axis})}));
    sizes.push_back(e.extent(x, axis));
  }
  return e.op("ReduceSum", {e.reshape(gradient, e.concat(sizes)), e.ints(copies)},
              {{"keepdims", 0}});
}

NodeRef padAlike(Builder& e, NodeRef x, NodeRef pads, double fill, const Forward& f) {
  Nodes operands{x, pads, e.number(fill, x)};
  if (f.has(3)) operands.push_back(f.operands[3]);
  return e.op("Pad", operands);
}

bool padsWithConstant(const Forward& f) { return f.op->getString("mode") == "constant"; }

NodeRef unpad(Builder& e, NodeRef gradient, const Forward& f) {
  if (padsWithConstant(f)) return padAlike(e, gradient, e.op("Neg", {f.operands[1]}), 0, f);
  Forward unfilled = f;
  if (f.has(2)) unfilled.operands[2] = e.integer(0);
  return retrace(e, gradient, unfilled);
}

/// For the gather or scatter that goes with the scatter `f`.
Attributes axisIfAny(const Forward& f) {
  return f.op->hasAttribute("axis") ? Attributes{{"axis", f.op->getInt("axis")}} : Attributes();
}

NodeRef undrop(Builder& e, NodeRef gradient, const Forward& f) {
  if (!f.has(2)) return gradient;
  const NodeRef zero = e.number(0, gradient);
  const NodeRef given =
      f.has(1) ? e.cast(f.operands[1], dtypeOf(gradient)) : e.number(0.5, gradient);
  const NodeRef ratio = e.reshape(e.op("Where", {f.operands[2], given, zero}), e.ints({}));
  return e.op("Where", {f.result, e.div(gradient, e.sub(e.number(1, gradient), ratio)), zero});
}

void addOfReductions(HelperTable& table) {
  table.add("KeepDims", "Reduce", keepDims);
  table.add("SumOver", "Reduce", [](Builder& e, NodeRef x, const Forward& f) {
    return reduceAlike(e, "ReduceSum", x, f);
  });
  table.add("ProductOver", "Reduce", [](Builder& e, NodeRef x, const Forward& f) {
    return reduceAlike(e, "ReduceProd", x, f);
  });
  table.add("Share", "Reduce", share);
  table.add("AmongEqual", {"gradient", "result"}, amongEqual).maxResults = OpDef::kAnyNumber;
}

void addOfMovement(HelperTable& table) {
  table.add("Retrace", "Gather", retrace);
  table.add("Ungather", "Gather", ungather);
  table.add("Unslice", "Slice", unslice);
  table.add("Untile", "Tile", untile);
  table.add("Unpad", "Pad", unpad);
  table.add("Undrop", "Dropout", undrop);
  table.add("Unconcat", {"gradient", "result"}, unconcat).maxResults = OpDef::kAnyNumber;
  table.add("Padding", {"result"}, [](Builder& e, const BodyCall& call) {
    const Forward f(call.operands[0], "Pad");
    return Nodes{
        padAlike(e, zerosLike(e, f.operands[0]), f.operands[1], padsWithConstant(f) ? 1 : 0, f)};
  });
  table.add("Pick", "Scatter", [](Builder& e, NodeRef x, const Forward& f) -> NodeRef {
    return e.op(f.op->hasAttribute("axis") ? "GatherElements" : "GatherND", {x, f.operands[1]},
                axisIfAny(f));
  });
  const auto put = [](Builder& e, const BodyCall& call) {
    const Forward f(call.operands[2], "Scatter");
    Attributes attributes = axisIfAny(f);
    attributes.push_back({"reduction", call.op.getString("reduction")});
    return Nodes{
        e.op(f.op->getName(), {call.operands[0], f.operands[1], call.operands[1]}, attributes)};
  };
  table.add("Put", {"data", "updates", "result"}, put).attributes = {
      {"reduction", AttributeKind::String, std::string("none")}};
}

void addGeneral(HelperTable& table) {
  table.add("Zeros", {"like"},
            [](Builder& e, const BodyCall& call) { return Nodes{zerosLike(e, call.operands[0])}; });
  table.add("ReshapeLike", {"x", "like"}, [](Builder& e, const BodyCall& call) {
    return Nodes{e.reshape(call.operands[0], e.shape(call.operands[1]))};
  });
  table.add("SwapLast", {"x"}, [](Builder& e, const BodyCall& call) {
    Ints order = axisRange(0, rankOf(call.operands[0]));
    if (order.size() < 2) fail("grad::SwapLast needs two axes");
    std::swap(order.back(), order[order.size() - 2]);
    return Nodes{e.transpose(call.operands[0], order)};
  });
  const auto addAt = [](Builder& e, const BodyCall& call) {
    return Nodes{scatterAdd(e, e.shape(call.operands[0]), call.operands[1], call.operands[2],
                            call.op.getInt("axis"))};
  };
  table.add("ScatterAdd", {"like", "indices", "updates"}, addAt).attributes = {
      {"axis", AttributeKind::Int, std::int64_t{0}}};
}

}  // namespace

OpDef& HelperTable::add(const char* name, std::vector<OperandDef> operands, General body) {
  return rows.emplace_back(OpDef{.name = fmt::format("{}::{}", kHelperDomain, name),
                                 .operands = std::move(operands),
                                 .body = [build = std::move(body)](const BodyCall& call) {
                                   checkSignature(call.op, call.operands);
                                   Nodes results = build(call.builder, call);
                                   if (results.size() != call.resultCount) {
                                     fail("{} has {} results here, not {}", call.op.getName(),
                                          results.size(), call.resultCount);
                                   }
                                   return results;
                                 }});
}

void HelperTable::add(const char* name, const char* kind, OfForward body) {
  add(name, {"gradient", "result"}, [=](Builder& e, const BodyCall& call) {
    return Nodes{body(e, call.operands[0], {call.operands[1], kind})};
  });
}

const Registry& helpers() {
  static const Registry kHelpers = [] {
    HelperTable table;
    for (const auto add : {addGeneral, addOfReductions, addOfMovement, addWindowHelpers,
                           addSequenceHelpers, addAdjointHelpers})
      add(table);
    Registry registry;
    for (OpDef& row : table.rows) registry.add(std::move(row));
    return registry;
  }();
  return kHelpers;
}

Forward::Forward(NodeRef value, std::string_view kind) : result(value) {
  const NodeRef producer = nn::getProducer(value);
  if (!producer || !nn::getDef(producer).isStandard() ||
      nn::getName(producer).find(kind) == std::string::npos) {
    fail("this helper takes the result of {}, and {} is none", kind, nn::describe(value));
  }
  op = nn::get<NeuralNetOperator>(producer);
  operands = nn::getInputs(producer);
}

}  // namespace nom::autodiff
