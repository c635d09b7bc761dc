// Lowerings of the operators that move data.
#include <algorithm>
#include <utility>

#include "Lowerings.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

const NeuralNetOperator& dataOf(NodeRef op) { return *nn::get<NeuralNetOperator>(op); }

/// The operand, or null if it is left out.
NodeRef givenOperand(NodeRef op, std::size_t index) {
  const NodeRef value = nn::getInput(op, index);
  return value && !nn::isAbsent(value) ? value : nullptr;
}

/// A list as long as the rank, or a multiple of it, from one for some axes alone.
Val forAllAxes(Val listed, Val axes, std::int64_t rank, double others, std::int64_t parts) {
  Builder& b = listed.builder();
  const Val first = make("Mod", cast(axes, DType::Int64) + b.integer(rank), {b.integer(rank)});
  const Val places = parts == 1 ? first : b.concat({first, first + b.integer(rank)});
  return make("ScatterElements", make("Expand", listed.number(others), {b.ints({parts * rank})}),
              {places, listed});
}

/// Below opset 14, a 0 in a target copies the data's size. That is right where the data has a 0
/// there too, so an empty tensor gets one on every axis.
void withoutAllowZero(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Reshape") || dataOf(op).getInt("allowzero") == 0) return;
  const Val x(edit, nn::getInput(op, 0)), sizes(edit, nn::getInput(op, 1));
  const NodeRef result = nn::getOutput(op);
  const Val plain = make("Reshape", x, {sizes});
  if (plain.type().hasSameShape(nn::getType(result))) return edit.replace(result, plain);
  const Ints axes = axisRange(1, rankOf(result));
  const Val count = edit.count(x), ends = make("Expand", count, {edit.ints({std::ssize(axes)})});
  const Val column = unsqueeze(edit.flat(x), axes);
  edit.replace(
      result,
      make("Reshape",
           axes.empty() ? column : edit.slice(column, edit.ints(Ints(axes.size())), ends, axes),
           {sizes}));
}

/// Squeeze, Unsqueeze and Flatten.
void asReshape(Edit& edit, NodeRef op) {
  const bool flattens = nn::isOperator(op, "Flatten"), inserts = nn::isOperator(op, "Unsqueeze");
  if (!flattens && !inserts && !nn::isOperator(op, "Squeeze")) return;
  const Val x(edit, nn::getInput(op, 0));
  const NodeRef result = nn::getOutput(op);
  const auto rank = static_cast<std::size_t>(rankOf(result));
  if (const std::optional<Shape> shape = nn::getType(result).staticShape())
    return edit.replace(result, edit.reshape(x, edit.ints(*shape)));
  std::vector<NodeRef> sizes;
  if (flattens) {
    const std::int64_t axis = dataOf(op).getInt("axis"), cut = axis < 0 ? axis + rankOf(x) : axis;
    sizes.assign(2, edit.ints({1}));
    for (std::int64_t at = 0; at < rankOf(x); ++at)
      sizes[at < cut ? 0 : 1] = edit.extent(x, at) * sizes[at < cut ? 0 : 1];
    return edit.replace(result, reshape(x, sizes));
  }
  const NodeRef axes = givenOperand(op, 1);
  if (!axes || !nn::getConstant(axes)) return;
  const std::vector<bool> isListed =
      axisMask(nn::getConstant(axes)->toInts(), std::max(rank, x.type().rank()));
  for (std::int64_t axis = 0; const bool each : isListed) {
    if (!each || inserts) sizes.push_back(each ? edit.ints({1}) : edit.extent(x, axis));
    axis += each && inserts ? 0 : 1;
  }
  edit.replace(result, reshape(x, sizes));
}

/// The sizes of a Split's parts, each as an extent.
std::vector<NodeRef> partSizes(Edit& edit, NodeRef op) {
  const Val whole = edit.extent(nn::getInput(op, 0), dataOf(op).getInt("axis"));
  const auto count = static_cast<std::int64_t>(op->getOutDegree());
  const Val each = (whole + edit.integer(count - 1)) / edit.integer(count);
  const NodeRef given = givenOperand(op, 1);
  std::vector<NodeRef> sizes;
  sizes.reserve(op->getOutDegree());
  for (std::int64_t part = 0; part < count; ++part)
    sizes.push_back(given              ? edit.op("Gather", {given, edit.ints({part})})
                    : part + 1 < count ? each
                                       : whole - each * edit.integer(part));
  return sizes;
}

void withSizes(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Split") || givenOperand(op, 1)) return;
  const std::vector<NodeRef> operands{nn::getInput(op, 0), edit.concat(partSizes(edit, op))};
  edit.replaceResults(
      op, edit.ops(op->getOutDegree(), "Split", operands, {{"axis", dataOf(op).getInt("axis")}}));
}

void asSlices(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Split")) return;
  std::vector<NodeRef> parts;
  Val start = edit.ints({0});
  for (const NodeRef size : partSizes(edit, op)) {
    const Val end = start + size;
    parts.push_back(edit.slice(nn::getInput(op, 0), std::exchange(start, end), end,
                               {dataOf(op).getInt("axis")}));
  }
  edit.replaceResults(op, parts);
}

/// Tile, and a Pad that wraps: each axis is read at positions that go round.
void asGathers(Edit& edit, NodeRef op) {
  const bool pads =
      nn::isOperator(op, "Pad") && dataOf(op).getString("mode") == "wrap" && !givenOperand(op, 3);
  if (!pads && !nn::isOperator(op, "Tile")) return;
  Val x(edit, nn::getInput(op, 0));
  const Val amounts(edit, nn::getInput(op, 1)), zero = edit.integer(0);
  const TensorData* known = nn::getConstant(amounts);
  const std::int64_t rank = rankOf(x);
  if (pads) x = make("Pad", x, {make("Min", amounts, {zero})});
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (known && (pads ? known->intAt(axis) <= 0 && known->intAt(axis + rank) <= 0
                       : known->intAt(axis) == 1))
      continue;
    const auto amount = [&](std::int64_t at) {
      return make("Max", make("Gather", amounts, {edit.integer(at)}), {zero});
    };
    const Val size = edit.size(x, axis);
    const Val places =
        make("Range", pads ? zero - amount(axis) : zero,
             {pads ? size + amount(axis + rank) : size * amount(axis), edit.integer(1)});
    x = make("Gather", x, {make("Mod", places, {make("Max", size, {edit.integer(1)})})},
             {{"axis", axis}});
  }
  edit.replace(nn::getOutput(op), x);
}

void padAllAxes(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Pad") || !givenOperand(op, 3)) return;
  std::vector<NodeRef> operands = nn::getInputs(op);
  operands[1] = forAllAxes({edit, operands[1]}, {edit, operands[3]}, rankOf(operands[0]), 0, 2);
  operands.resize(nn::isAbsent(operands[2]) ? 2 : 3);
  edit.replace(nn::getOutput(op), edit.op("Pad", operands, dataOf(op).getAttributes()));
}

void resizeAllAxes(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Resize") || !dataOf(op).hasAttribute("axes") ||
      dataOf(op).getString("keep_aspect_ratio_policy") != "stretch")
    return;
  std::vector<NodeRef> operands = nn::getInputs(op);
  const std::int64_t rank = rankOf(operands[0]);
  Ints axes = dataOf(op).getInts("axes");
  for (std::int64_t& axis : axes)
    axis = static_cast<std::int64_t>(wrapAxis(axis, static_cast<std::size_t>(rank)));
  const auto isThere = [&](std::size_t index) {
    return givenOperand(op, index) && nn::getType(operands[index]).staticShape() != Shape{0};
  };
  if (isThere(1)) {
    const Val roi(edit, operands[1]), count = edit.ints({std::ssize(axes)});
    operands[1] = edit.concat(
        {forAllAxes(edit.slice(roi, edit.ints({0}), count, {0}), edit.ints(axes), rank, 0, 1),
         forAllAxes(edit.slice(roi, count, count + count, {0}), edit.ints(axes), rank, 1, 1)});
  }
  if (isThere(2)) operands[2] = forAllAxes({edit, operands[2]}, edit.ints(axes), rank, 1, 1);
  if (isThere(3))
    operands[3] =
        edit.op("ScatterElements", {edit.shape(operands[0]), edit.ints(axes), operands[3]});
  Attributes attributes = dataOf(op).getAttributes();
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "axes"; });
  edit.replace(nn::getOutput(op), edit.op("Resize", operands, std::move(attributes)));
}

/// Opset 11 wants an empty list where later ones leave the operand out.
void resizeWithEmptyLists(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "Resize") || (givenOperand(op, 1) && givenOperand(op, 2))) return;
  std::vector<NodeRef> operands = nn::getInputs(op);
  for (const std::size_t index : {1U, 2U}) {
    if (!givenOperand(op, index))
      operands.at(index) = edit.constant(TensorData::allocate(DType::Float32, {0}));
  }
  edit.replace(nn::getOutput(op), edit.op("Resize", operands, dataOf(op).getAttributes()));
}

/// One update after the other, since several may go to one place.
void scatterInLoop(Edit& edit, NodeRef op) {
  const bool byElements = nn::isOperator(op, "ScatterElements");
  if (!byElements && !nn::isOperator(op, "ScatterND")) return;
  const std::string& reduction = dataOf(op).getString("reduction");
  const char* combine = reduction == "add"   ? "Add"
                        : reduction == "mul" ? "Mul"
                        : reduction == "max" ? "Max"
                        : reduction == "min" ? "Min"
                                             : nullptr;
  if (!combine) return;
  const NodeRef data = nn::getInput(op, 0);
  NodeRef indices = nn::getInput(op, 1), updates = nn::getInput(op, 2);
  // Within one slice across the axis, no two elements go to one place.
  const std::int64_t axis = byElements ? dataOf(op).getInt("axis") : 0;
  if (!byElements) {
    const Val rest = edit.slice(edit.shape(updates), edit.ints({rankOf(indices) - 1}),
                                edit.ints({rankOf(updates)}), {0});
    indices = edit.op("Flatten", {indices}, {{"axis", rankOf(indices) - 1}});
    updates = edit.reshape(updates, edit.concat({edit.extent(indices, 0), rest}));
  }
  const Attributes along = byElements ? Attributes{{"axis", axis}} : Attributes();
  const auto step = [&](Builder& b, NodeRef trip, const std::vector<NodeRef>& carried) {
    const auto sliceOf = [&](NodeRef all) {
      return b.op("Gather", {all, b.unsqueeze(trip, {0})}, {{"axis", axis}});
    };
    const Val places = sliceOf(indices),
              old = b.op(byElements ? "GatherElements" : "GatherND", {carried[0], places}, along);
    return std::vector<NodeRef>{
        b.op(nn::getDef(op), {carried[0], places, make(combine, old, {sliceOf(updates)})}, along)};
  };
  edit.replaceResults(op, edit.loop(edit.size(indices, axis), {data}, step, {nn::getType(data)}));
}

}  // namespace

std::vector<Lowering> movementLowerings(const Objection& objection) {
  // A Split with sizes is of use only where that is accepted.
  const auto splitIfAccepted = [objection](Edit& edit, NodeRef op) {
    withSizes(edit, op);
    for (const NodeRef node : edit.created()) {
      if (const std::string why = nn::isOperator(node, "Split") ? objection(node) : "";
          !why.empty())
        throw Refusal(Refusal::Cause::Opset, why);
    }
  };
  return {{"lower_allow_zero", withoutAllowZero},
          {"lower_to_reshape", asReshape},
          {"lower_split", splitIfAccepted},
          {"lower_split", asSlices},
          {"lower_axes", padAllAxes},
          {"lower_axes", resizeAllAxes},
          {"lower_resize", resizeWithEmptyLists},
          {"lower_to_gathers", asGathers},
          {"lower_scatter", scatterInLoop}};
}

Lowering olderMeaning() {
  return {"older_meaning", [](Edit& edit, NodeRef op) {
            const OpDef& def = nn::getDef(op);
            const OpDef* older = findOperator(def.name, edit.module().opset);
            if (!older || older == &def) return;
            const Val x(edit, nn::getInput(op, 0));
            if (def.name == "DFT") {
              const NodeRef axis = givenOperand(op, 2);
              if (axis && !nn::getConstant(axis)) return;
              Attributes attributes = dataOf(op).getAttributes();
              attributes.push_back(
                  {"axis", static_cast<std::int64_t>(wrapAxis(
                               axis ? nn::getConstant(axis)->intAt(0) : -2, x.type().rank()))});
              const NodeRef length = givenOperand(op, 1);
              return edit.replace(
                  nn::getOutput(op),
                  edit.op(*older, {x, length ? length : edit.absent()}, std::move(attributes)));
            }
            // The old Softmax runs over all axes from its own on, so it is the new one on the last.
            const std::int64_t axis = dataOf(op).getInt("axis");
            if (axis == -1)
              return edit.replace(nn::getOutput(op), edit.op(*older, {x}, {{"axis", -1}}));
            Ints order = axisRange(0, rankOf(x));
            std::swap(order[wrapAxis(axis, order.size())], order.back());
            edit.replace(nn::getOutput(op),
                         transpose(edit.op(*older, {transpose(x, order)}, {{"axis", -1}}), order));
          }};
}

}  // namespace nom::transforms
