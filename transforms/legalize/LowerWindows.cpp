// Lowerings of convolutions and pools.
#include <algorithm>

#include "Lowerings.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

Ints listOr(const NeuralNetOperator& op, std::string_view name, std::size_t count,
            std::int64_t each) {
  return op.hasAttribute(name) && !op.getInts(name).empty() ? op.getInts(name) : Ints(count, each);
}

/// Puts `stride - 1` zeros after each element along the axis.
Val spreadOut(Val x, std::int64_t axis, std::int64_t stride) {
  Builder& b = x.builder();
  const std::int64_t rank = rankOf(x);
  Ints pads(static_cast<std::size_t>(2 * (rank + 1)));
  pads[static_cast<std::size_t>(rank + 1 + axis + 1)] = stride - 1;
  std::vector<NodeRef> sizes;
  for (const std::int64_t at : axisRange(0, rank)) {
    const Val size = b.extent(x, at);
    sizes.push_back(at == axis ? size * b.integer(stride) : size);
  }
  return reshape(make("Pad", unsqueeze(x, {axis + 1}), {b.ints(pads)}), sizes);
}

/// The weights of a ConvTranspose, as those of the Conv that does the same.
Val turnedRound(Val weights, Shape shape, std::int64_t groups) {
  Builder& b = weights.builder();
  const std::int64_t rank = std::ssize(shape);
  Ints grouped = shape, order = axisRange(0, rank + 1);
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  std::swap(order[1], order[2]);
  shape[0] = groups * grouped[2];
  shape[1] = grouped[1];
  const NodeRef swapped = b.reshape(
      b.op("Transpose", {b.reshape(weights, b.ints(grouped))}, {{"perm", order}}), b.ints(shape));
  const Ints axes = axisRange(2, rank), back(axes.size(), -1);
  return b.op("Slice", {swapped, b.ints(back), b.ints(Ints(axes.size(), INT64_MIN)), b.ints(axes),
                        b.ints(back)});
}

void convolveSpreadOut(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "ConvTranspose")) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  std::vector<NodeRef> operands = nn::getInputs(op);
  const std::optional<Shape> shape = nn::getType(operands[1]).staticShape();
  if (!shape || data.hasAttribute("output_shape") || data.getString("auto_pad").starts_with("SAME"))
    return;
  const std::size_t axes = shape->size() - 2;
  const Ints strides = listOr(data, "strides", axes, 1),
             dilations = listOr(data, "dilations", axes, 1),
             extra = listOr(data, "output_padding", axes, 0);
  Ints pads = listOr(data, "pads", 2 * axes, 0), crops(2 * shape->size());
  Val x(edit, operands[0]);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (strides[axis] > 1) x = spreadOut(x, static_cast<std::int64_t>(axis + 2), strides[axis]);
    const std::int64_t reach = dilations[axis] * ((*shape)[axis + 2] - 1);
    const std::int64_t before = reach - pads[axis],
                       after = reach - pads[axes + axis] + extra[axis] - (strides[axis] - 1);
    pads[axis] = std::max<std::int64_t>(before, 0);
    pads[axes + axis] = std::max<std::int64_t>(after, 0);
    crops[axis + 2] = before - pads[axis];
    crops[shape->size() + axis + 2] = after - pads[axes + axis];
  }
  operands[0] = std::ranges::min(crops) < 0 ? make("Pad", x, {edit.ints(crops)}) : x;
  operands[1] = turnedRound({edit, operands[1]}, *shape, data.getInt("group"));
  edit.replace(
      nn::getOutput(op),
      edit.op("Conv", operands,
              {{"pads", pads}, {"dilations", dilations}, {"group", data.getInt("group")}}));
}

/// How far the last window of a pool reaches beyond the padding, on each axis whose size is known.
std::vector<std::optional<std::int64_t>> overhangs(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const Type &from = nn::getType(nn::getInput(op, 0)), &to = nn::getType(nn::getOutput(op));
  const Ints kernel = data.getInts("kernel_shape");
  const std::size_t axes = kernel.size();
  const Ints strides = listOr(data, "strides", axes, 1), pads = listOr(data, "pads", 2 * axes, 0),
             dilations = listOr(data, "dilations", axes, 1);
  std::vector<std::optional<std::int64_t>> all(axes);
  for (std::size_t axis = 0; axis < axes && from.hasRank() && to.hasRank(); ++axis) {
    const auto size = from.dims()[axis + 2].constant(), count = to.dims()[axis + 2].constant();
    if (!size || !count) continue;
    all[axis] = (*count - 1) * strides[axis] + dilations[axis] * (kernel[axis] - 1) + 1 -
                (*size + pads[axis] + pads[axes + axis]);
  }
  return all;
}

/// Pads as far as the windows reach, so that nothing is left to round up.
void poolWithoutRoundingUp(Edit& edit, NodeRef op) {
  if (!dropsLastWindow(op)) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const std::vector<std::optional<std::int64_t>> beyond = overhangs(op);
  const bool countsPads =
      nn::isOperator(op, "AveragePool") && data.getInt("count_include_pad") != 0;
  Ints pads = listOr(data, "pads", 2 * beyond.size(), 0);
  for (std::size_t axis = beyond.size(); const std::optional<std::int64_t>& each : beyond) {
    if (!each || (*each > 0 && countsPads)) return;
    pads[axis++] += std::max<std::int64_t>(*each, 0);
  }
  Attributes attributes = data.getAttributes();
  std::erase_if(attributes, [](const Attribute& each) {
    return each.name == "ceil_mode" || each.name == "pads";
  });
  attributes.push_back({"pads", pads});
  edit.replaceResults(op,
                      edit.ops(op->getOutDegree(), data.getDef(), nn::getInputs(op), attributes));
}

/// Each channel is convolved with ones, and so is a plane of ones, which counts each window's taps.
void averageByConvolution(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "AveragePool")) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const Val x(edit, nn::getInput(op, 0));
  const Ints kernel = data.getInts("kernel_shape");
  const std::size_t axes = kernel.size();
  const std::optional<std::int64_t> channels =
      x.type().hasRank() ? x.type().dims()[1].constant() : std::nullopt;
  if (!channels) return;
  const bool countsPads = data.getInt("count_include_pad") != 0;
  const std::string& autoPad = data.getString("auto_pad");
  Ints pads = listOr(data, "pads", 2 * axes, 0);
  if (autoPad.starts_with("SAME") || data.getInt("ceil_mode") != 0) {
    const bool isSame = autoPad.starts_with("SAME");
    for (std::size_t axis = 0; const std::optional<std::int64_t>& each : overhangs(op)) {
      if (!each || (*each > 0 && countsPads && !isSame)) return;
      const std::int64_t more = std::max<std::int64_t>(*each, 0);
      const std::int64_t before = !isSame ? 0 : (more + (autoPad == "SAME_LOWER" ? 1 : 0)) / 2;
      pads[axis] += before;
      pads[axes + axis++] += more - before;
    }
  }
  const auto sums = [&](Val image, std::int64_t groups) {
    Ints shape{groups, 1};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    return make("Conv", image, {make("Expand", x.number(1), {edit.ints(shape)})},
                {{"group", groups},
                 {"pads", pads},
                 {"strides", listOr(data, "strides", axes, 1)},
                 {"dilations", listOr(data, "dilations", axes, 1)}});
  };
  std::vector<NodeRef> plane{edit.ints({1, 1})};
  for (const std::int64_t axis : axisRange(2, rankOf(x))) plane.push_back(edit.extent(x, axis));
  const Val taps = countsPads ? x.number(static_cast<double>(elementCount(kernel)))
                              : sums(make("Expand", x.number(1), {edit.concat(plane)}), 1);
  edit.replace(nn::getOutput(op), sums(x, *channels) / taps);
}

}  // namespace

bool dropsLastWindow(NodeRef op) {
  if (!nn::isOperator(op, "MaxPool") && !nn::isOperator(op, "AveragePool")) return false;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  return data.getInt("ceil_mode") != 0 && data.getString("auto_pad") == "NOTSET" &&
         std::ranges::any_of(overhangs(op), [](auto each) { return each.value_or(0) < 0; });
}

std::vector<Lowering> windowLowerings() {
  return {{"lower_conv_transpose", convolveSpreadOut},
          {"lower_pool", poolWithoutRoundingUp},
          {"lower_pool", averageByConvolution}};
}

}  // namespace nom::transforms
