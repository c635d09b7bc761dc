// Operators that slide a window over an image: convolution, pooling, resizing.
#include <algorithm>

#include "Rows.h"

namespace nom::repr::rows {
namespace {

Ints listOr(const NeuralNetOperator& op, const char* name, std::size_t count, std::int64_t each) {
  if (!op.hasAttribute(name)) return Ints(count, each);
  if (op.getInts(name).size() != count) fail("'{}' needs {} numbers", name, count);
  return op.getInts(name);
}

/// The input's dimensions, with those of the image replaced by the number of window positions.
Dims windowCounts(const MetaCall& call, const Dims& kernel, bool roundUp) {
  Dims dims = dimsOf(call, 0, 3);
  const std::size_t count = dims.size() - 2;
  if (kernel.size() != count) fail("its window needs {} dimensions", count);
  const Ints strides = listOr(call.op, "strides", count, 1);
  const Ints dilations = listOr(call.op, "dilations", count, 1);
  const Ints pads = listOr(call.op, "pads", 2 * count, 0);
  const bool keepsSize = call.op.getString("auto_pad").starts_with("SAME");
  for (std::size_t axis = 0; axis < count; ++axis) {
    Dim& dim = dims[axis + 2];
    const Dim stride = strides[axis];
    const Dim room =
        dim + pads[axis] + pads[axis + count] - (kernel[axis] - 1) * dilations[axis] - 1;
    if (keepsSize) {
      dim = floorDiv(dim + stride - 1, stride);
    } else if (roundUp) {
      // A last window that would start in the padding is dropped.
      dim = min(floorDiv(room + stride * 2 - 1, stride),
                floorDiv(dim + pads[axis] + stride - 1, stride));
    } else {
      dim = floorDiv(room + stride, stride);
    }
  }
  return dims;
}

Type conv(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return rankOfFirst(call);
  const Dims& weights = dimsOf(call, 1, 3);
  Dims dims = windowCounts(call, {weights.begin() + 2, weights.end()}, false);
  dims[1] = weights[0];
  return {sharedDType(call), std::move(dims)};
}

Type pool(const MetaCall& call) {
  const DType dtype = call.result == 0 ? call.type(0).dtype() : DType::Int64;
  if (!call.type(0).hasRank()) return Type(dtype);
  const Ints& kernel = call.op.getInts("kernel_shape");
  return {dtype,
          windowCounts(call, {kernel.begin(), kernel.end()}, call.op.getInt("ceil_mode") != 0)};
}

std::vector<AttributeDef> window(std::vector<AttributeDef> own) {
  own.insert(own.end(),
             {stringAttr("auto_pad", "NOTSET"), listAttr("pads", 0), listAttr("strides", 1)});
  return own;
}

OpDef globalPool(const char* name, const char* reduction) {
  return {.name = name,
          .operands = {"X"},
          .types = Types::Floating,
          .meta =
              [](const MetaCall& call) {
                if (!call.type(0).hasRank()) return dtypeOfFirst(call);
                Dims dims = dimsOf(call, 0, 2);
                std::fill(dims.begin() + 2, dims.end(), 1);
                return Type(call.type(0).dtype(), std::move(dims));
              },
          .body =
              [reduction](const BodyCall& call) {
                const Val x = operand(call, 0);
                const Ints axes = axisRange(2, static_cast<std::int64_t>(knownRank(x)));
                return Results{
                    make(reduction, x, {call.builder.ints(axes)}, {{"noop_with_empty_axes", 1}})};
              }};
}

}  // namespace

void addWindows(Table& table) {
  const AttributeDef group = intAttr("group", 1);
  const AttributeDef dilations = listAttr("dilations", 1);
  const AttributeDef kernelShape = redundantAttr("kernel_shape", Kind::IntList);
  table.push_back({.name = "Conv",
                   .operands = {"X", "W", In("B").optional()},
                   .attributes = window({group, dilations, kernelShape}),
                   .types = Types::Floating,
                   .meta = conv});
  table.push_back(
      {.name = "ConvTranspose",
       .operands = {"X", "W", In("B").optional()},
       .attributes = window({group, dilations, kernelShape, listAttr("output_padding", 0),
                             optionalAttr("output_shape", Kind::IntList)}),
       .types = Types::Floating,
       .meta = rankOfFirst});

  const AttributeDef poolShape = requiredAttr("kernel_shape", Kind::IntList);
  const AttributeDef ceilMode = intAttr("ceil_mode", 0, 10);
  table.push_back({.name = "MaxPool",
                   .operands = {"X"},
                   .attributes = window({poolShape, ceilMode, listAttr("dilations", 1, 10),
                                         intAttr("storage_order", 0, 8)}),
                   .maxResults = 2,
                   .types = Types::Numeric,
                   .meta = pool});
  table.push_back({.name = "AveragePool",
                   .operands = {"X"},
                   .attributes = window({poolShape, ceilMode, listAttr("dilations", 1, 19),
                                         intAttr("count_include_pad", 0)}),
                   .types = Types::Floating,
                   .meta = pool});
  table.push_back(globalPool("GlobalAveragePool", "ReduceMean"));
  table.push_back(globalPool("GlobalMaxPool", "ReduceMax"));

  table.push_back({.name = "Resize",
                   .since = 11,
                   .operands = {"X", In("roi").free().as(Kind::FloatList).optionalSince(13),
                                In("scales").free().as(Kind::FloatList).optionalSince(13),
                                In("sizes").ints().optional()},
                   .attributes = {intAttr("antialias", 0, 18), optionalAttr("axes", Kind::Axes, 18),
                                  stringAttr("coordinate_transformation_mode", "half_pixel"),
                                  floatAttr("cubic_coeff_a", -0.75F), intAttr("exclude_outside", 0),
                                  floatAttr("extrapolation_value", 0),
                                  stringAttr("keep_aspect_ratio_policy", "stretch", 18),
                                  stringAttr("mode", "nearest"),
                                  stringAttr("nearest_mode", "round_prefer_floor")},
                   .meta = rankOfFirst});
}

}  // namespace nom::repr::rows
