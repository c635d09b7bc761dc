// Composites that place pixels in an image of a given size.
#include "Bodies.h"
#include "nomnigraph/Internal/Helpers.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr::rows {
namespace {

/// The elements of an operand that lists sizes, of which there must be so many.
Dims sizesIn(const MetaCall& call, std::size_t index, std::size_t count, std::int64_t least = 0) {
  requireDims(call, index, {static_cast<std::int64_t>(count)});
  requireWithin(call, index, least, Dim());
  Dims sizes = call.elements(index).value_or(Dims(count));
  for (Dim& size : sizes) size = size.isNonNegative() ? size : Dim();
  return sizes;
}

Type cropPadType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  const std::vector<std::size_t> axes = listedAxes(call.op, dims.size());
  for (std::size_t index = 0; const Dim& size : sizesIn(call, 1, axes.size()))
    dims[axes[index++]] = size;
  return {call.type(0).dtype(), std::move(dims)};
}

/// Negative pads crop, and the division rounds towards zero, so the odd element is at the end.
Results cropPad(const BodyCall& call) {
  const Val x = operand(call, 0);
  const std::vector<std::size_t> listed = listedAxes(call.op, knownRank(x));
  const Val axes = call.builder.ints({listed.begin(), listed.end()});
  const Val more = cast(operand(call, 1), DType::Int64) - take(call.builder.shape(x), axes),
            before = more / 2;
  return {
      make("Pad", x, {call.builder.concat({before, more - before}), call.builder.absent(), axes})};
}

Type unpoolType(const MetaCall& call) {
  const std::size_t count = call.op.getInts("kernel_shape").size();
  Dims dims = rankedDims(call, 0, count + 2);
  requireDims(call, 1, dims);
  const Ints kernel = windowList(call.op, "kernel_shape", count, 1);
  for (std::size_t axis = 0; const WindowAxis& step : windowAxes(call.op, count)) {
    dims[axis + 2] = (dims[axis + 2] - 1) * step.stride + (kernel[axis] - step.before - step.after);
    if (dims[axis + 2].constant().value_or(0) < 0 && !call.has(2))
      fail("its pads remove more than axis {} has", axis + 2);
    ++axis;
  }
  if (call.has(2)) dims = sizesIn(call, 2, dims.size());
  requireWithin(call, 1, 0, product(dims) - 1);
  return {call.type(0).dtype(), std::move(dims)};
}

Results unpool(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = operand(call, 0);
  const Ints& kernel = call.op.getInts("kernel_shape");
  Results sizes = extents(x, 0, 2);
  for (std::size_t axis = 0; const WindowAxis& step : windowAxes(call.op, kernel.size())) {
    sizes.push_back((extent(x, axis + 2) - 1) * builder.integer(step.stride) +
                    builder.integer(kernel[axis] - step.before - step.after));
    ++axis;
  }
  const Val zeros = filled(x.number(0), has(call, 2) ? Results{call.operands[2]} : sizes);
  const Val count = builder.count(x);
  const Val flat = make("ScatterElements", reshape(zeros, {builder.count(zeros)}),
                        {reshape(operand(call, 1), {count}), reshape(x, {count})});
  return {builder.reshape(flat, builder.shape(zeros))};
}

/// How many axes the image of a Col2Im has, if that is known.
std::optional<std::size_t> foldedAxes(const Type& image, const Type& block) {
  for (const Type* list : {&image, &block}) {
    if (const auto shape = list->staticShape();
        shape && shape->size() == 1 && shape->front() + 2 <= static_cast<std::int64_t>(kMaxRank))
      return static_cast<std::size_t>(shape->front());
  }
  return std::nullopt;
}

Type col2ImType(const MetaCall& call) {
  const Dims x = rankedDims(call, 0, 3);
  const std::optional<std::size_t> count = foldedAxes(call.type(1), call.type(2));
  if (!count) return dtypeOfFirst(call);
  const Dims image = sizesIn(call, 1, *count), block = sizesIn(call, 2, *count, 1);
  Dims dims{x[0], evenShare(x[1], product(block), "places of a block")};
  Dim blocks = 1;
  for (std::size_t axis = 0;
       const auto [stride, dilation, before, after] : windowAxes(call.op, *count)) {
    const Dim room = image[axis] + (before + after - 1) - (block[axis] - 1) * dilation;
    if (room.constant().value_or(0) < 0) fail("a block does not fit axis {} of its image", axis);
    blocks = blocks * (floorDiv(room, stride) + 1);
    dims.push_back(image[axis++]);
  }
  requireDims(call, 0, {x[0], x[1], blocks});
  return {call.type(0).dtype(), std::move(dims)};
}

Results col2Im(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = operand(call, 0);
  const std::optional<std::size_t> count =
      foldedAxes(operand(call, 1).type(), operand(call, 2).type());
  if (!count) throw Refusal(Refusal::Cause::Type, "the rank of its image is not known");
  const std::vector<WindowAxis> axes = windowAxes(call.op, *count);
  Results block, padded, grid;
  Ints starts;
  for (const auto [stride, dilation, before, after] : axes) {
    const Val axis = builder.ints({std::ssize(block)}),
              size = take(operand(call, 1), axis) + builder.integer(before + after);
    const Val taps = take(operand(call, 2), axis);
    grid.push_back((size - 1 - (taps - 1) * builder.integer(dilation)) / builder.integer(stride) +
                   1);
    block.push_back(taps);
    padded.push_back(size);
    starts.push_back(before);
  }
  const std::vector<Val> ofTap = coordinatesIn(builder, block),
                         ofBlock = coordinatesIn(builder, grid);
  Val pixel = builder.integer(0);
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    pixel = pixel * padded[axis] +
            unsqueeze(ofTap[axis] * builder.integer(axes[axis].dilation), {1}) +
            ofBlock[axis] * builder.integer(axes[axis].stride);
  const Val channels = extent(x, 1) / volumeOf(builder, block), planes = extent(x, 0) * channels,
            length = builder.count(pixel);
  const NodeRef sums = autodiff::scatterAdd(
      builder, builder.concat({planes, volumeOf(builder, padded)}),
      filled(reshape(pixel, {length}), {planes, length}), reshape(x, {planes, length}), 1);
  const Val whole = reshape({builder, sums}, {extent(x, 0), channels, builder.concat(padded)}),
            first = builder.ints(starts);
  return {
      builder.slice(whole, first, first + operand(call, 1), axisRange(2, 2 + std::ssize(axes)))};
}

}  // namespace

void addImages(Registry& registry) {
  registry.add({.name = "CenterCropPad",
                .operands = {In("shape").ints()},
                .traits = Trait::ChecksValues | Trait::Exact,
                .meta = cropPadType,
                .body = cropPad});
  registry.add({.name = "MaxUnpool",
                .operands = {In("output_shape").ints()},
                .traits = Trait::ChecksValues,
                .meta = unpoolType,
                .body = unpool});
  registry.add({.name = "Col2Im",
                .operands = {In("image_shape").ints(), In("block_shape").ints()},
                .traits = Trait::ChecksValues,
                .meta = col2ImType,
                .body = col2Im});
}

}  // namespace nom::repr::rows
