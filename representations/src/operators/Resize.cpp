// Resampling a tensor to other sizes.
#include <algorithm>
#include <cmath>

#include "Bodies.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr {
namespace {

Dim sizeFrom(float size) {
  if (!(size < 0x1p56F)) fail("an axis would have {} elements", size);
  return static_cast<std::int64_t>(size);
}

Dim scaled(const Dim& size, float scale) {
  if (!(scale > 0)) fail("a scale must be above 0, but one is {}", scale);
  if (scale == 1) return size;
  if (const auto known = size.constant()) return sizeFrom(scale * static_cast<float>(*known));
  if (scale == std::floor(scale)) return size * sizeFrom(scale);
  // Only a power of two divides without rounding.
  int exponent = 0;
  return std::frexp(scale, &exponent) == 0.5F ? floorDiv(size, sizeFrom(1 / scale)) : Dim();
}

}  // namespace

std::vector<std::size_t> listedAxes(const NeuralNetOperator& op, std::size_t rank) {
  const Ints given =
      op.hasAttribute("axes") ? op.getInts("axes") : axisRange(0, static_cast<std::int64_t>(rank));
  axisMask(given, rank);
  std::vector<std::size_t> axes;
  for (const std::int64_t axis : given) axes.push_back(wrapAxis(axis, rank));
  return axes;
}

std::vector<ResizedAxis> resizedAxes(const NeuralNetOperator& op, const Dims& input,
                                     const TensorData* scales, const Dims& sizes) {
  const std::vector<std::size_t> axes = listedAxes(op, input.size());
  const bool hasScales = scales && scales->size() > 0;
  if (hasScales == !sizes.empty()) fail("it needs either scales or sizes, and not both");
  if ((hasScales ? scales->size() : std::ssize(sizes)) != std::ssize(axes)) {
    fail("it needs a scale or a size for each of {} axes", axes.size());
  }
  std::vector<ResizedAxis> result;
  for (const Dim& size : input) result.push_back({size});
  std::vector<float> ratios;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    auto& [size, scale] = result[axes[index]];
    if (hasScales) {
      scale = static_cast<float>(scales->doubleAt(static_cast<std::int64_t>(index)));
      size = scaled(size, scale);
      continue;
    }
    const auto from = size.constant(), to = sizes[index].constant();
    if (to && (*to < 0 || (*to > 0 && from == 0)))
      fail("cannot resize {} to {}", toString(size), *to);
    if (from && to) {
      scale = *from == 0 ? 1 : static_cast<float>(*to) / static_cast<float>(*from);
      ratios.push_back(scale);
    }
    size = sizes[index];
  }
  if (hasScales || op.getString("keep_aspect_ratio_policy") == "stretch") return result;

  const bool fitsInside = op.getString("keep_aspect_ratio_policy") == "not_larger";
  for (const std::size_t axis : axes) {
    result[axis] = {};
    if (ratios.size() < axes.size()) continue;
    const float scale = fitsInside ? std::ranges::min(ratios) : std::ranges::max(ratios);
    result[axis] = {sizeFrom(std::round(scale * static_cast<float>(*input[axis].constant()))),
                    scale};
  }
  return result;
}

namespace rows {
namespace {

Type withSizes(const MetaCall& call, const std::vector<ResizedAxis>& axes) {
  Dims dims;
  for (const ResizedAxis& axis : axes) dims.push_back(axis.size);
  return {call.type(0).dtype(), std::move(dims)};
}

Type resizeType(const MetaCall& call) {
  choiceOf(call.op, "mode");
  choiceOf(call.op, "nearest_mode");
  choiceOf(call.op, "keep_aspect_ratio_policy");
  choiceOf(call.op, "coordinate_transformation_mode");
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  if (call.op.getString("coordinate_transformation_mode") == "tf_crop_and_resize")
    requireDims(call, 1, {2 * std::ssize(listedAxes(call.op, dims.size()))});
  const TensorData* scales = call.has(2) ? call.operands[2].data : nullptr;
  const std::optional<Dims> sizes = call.has(3) ? call.elements(3) : Dims();
  if (sizes && (!sizes->empty() || scales || !call.has(2))) {
    return withSizes(call, resizedAxes(call.op, dims, scales, *sizes));
  }
  for (const std::size_t axis : listedAxes(call.op, dims.size())) dims[axis] = Dim();
  return {call.type(0).dtype(), std::move(dims)};
}

/// Up to opset 8, an Upsample has its scales as an attribute.
TensorData listedScales(const NeuralNetOperator& op) {
  const auto* scales = std::get_if<Floats>(&op.getAttribute("scales"));
  return scales ? TensorData::of(std::vector<float>(scales->begin(), scales->end())) : TensorData();
}

Type oldResizeType(const MetaCall& call) {
  choiceOf(call.op, "mode");
  const TensorData listed = listedScales(call.op);
  const TensorData* scales = call.has(1) ? call.operands[1].data : &listed;
  if (!call.type(0).hasRank() || !scales) return rankOfFirst(call);
  return withSizes(call, resizedAxes(call.op, call.type(0).dims(), scales, {}));
}

Results oldResize(const BodyCall& call) {
  const auto resize = [&](Val x, Val scales, const char* rounding) {
    return make("Resize", x, {call.builder.constant(TensorData::of(std::vector<float>())), scales},
                {{"mode", call.op.getString("mode")},
                 {"coordinate_transformation_mode", std::string("asymmetric")},
                 {"nearest_mode", std::string(rounding)}});
  };
  const Val x = operand(call, 0),
            scales = has(call, 1) ? operand(call, 1) : call.builder.constant(listedScales(call.op)),
            one = scales.number(1);
  if (call.op.getString("mode") == "linear") return {resize(x, scales, "floor")};
  // ONNX Runtime rounds up along an axis that shrinks, and down along one that grows.
  const Val shrunk = resize(x, make("Min", scales, {one}), "ceil");
  return {resize(shrunk, make("Max", scales, {one}), "floor")};
}

}  // namespace

void addResize(Registry& registry) {
  const AttributeDef oldMode = oneOf("mode", {"nearest", "linear"});
  const auto floats = [](const char* name) { return In(name).as(Kind::FloatList).untrained(); };
  registry.add(
      {.name = "Resize",
       .since = 11,
       .operands = {floats("roi"), floats("scales"), In("sizes").ints()},
       .attributes = {oneOf("coordinate_transformation_mode", {"half_pixel",
                                                               {"half_pixel_symmetric", 19},
                                                               "pytorch_half_pixel",
                                                               "align_corners",
                                                               "asymmetric",
                                                               {"tf_half_pixel_for_nn", 0, 12},
                                                               "tf_crop_and_resize"}),
                      oneOf("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}),
                      oneOf("mode", {"nearest", "linear", "cubic"}),
                      oneOf("nearest_mode",
                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
       .meta = resizeType});
  registry.add({.name = "Resize",
                .until = 10,
                .operands = {floats("scales")},
                .attributes = {oldMode},
                .meta = oldResizeType,
                .body = oldResize});
  registry.add({.name = "Upsample",
                .since = 9,
                .until = 9,
                .operands = {floats("scales")},
                .attributes = {oldMode},
                .meta = oldResizeType,
                .body = oldResize});
  registry.add({.name = "Upsample",
                .until = 8,
                .attributes = {oldMode},
                .meta = oldResizeType,
                .body = oldResize});
}

}  // namespace rows
}  // namespace nom::repr
