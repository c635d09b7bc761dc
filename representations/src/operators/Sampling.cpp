// Operators that read an image between its pixels, at places that they are given.
#include "Pixels.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr::rows {
namespace {

/// How many axes the image of an AffineGrid has, if that is known.
std::optional<std::int64_t> gridAxes(const Type& theta, const Type& size) {
  if (theta.hasRank() && theta.rank() == 3 && theta.dims()[1].isConstant())
    return theta.dims()[1].constant();
  return size.hasRank() && size.rank() == 1 ? (size.dims()[0] - 2).constant() : std::nullopt;
}

Type affineGridType(const MetaCall& call) {
  const std::optional<std::int64_t> axes = gridAxes(call.type(0), call.type(1));
  if (!axes) return dtypeOfFirst(call);
  if (*axes != 2 && *axes != 3) fail("its image must have 2 or 3 axes, but has {}", *axes);
  requireDims(call, 1, {*axes + 2});
  requireWithin(call, 1, 0, Dim());
  Dims dims = call.elements(1).value_or(Dims(static_cast<std::size_t>(*axes) + 2));
  requireDims(call, 0, {dims[0], *axes, *axes + 1});
  dims[0] = rankedDims(call, 0, 3)[0];
  dims.erase(dims.begin() + 1);
  dims.emplace_back(*axes);
  return {call.type(0).dtype(), std::move(dims)};
}

Results affineGrid(const BodyCall& call) {
  const Val theta = widened(operand(call, 0));
  const std::optional<std::int64_t> axes = gridAxes(theta.type(), operand(call, 1).type());
  if (!axes) throw Refusal(Refusal::Cause::Type, "the rank of its image is not known");
  const auto column = [&](std::int64_t index) {
    return unsqueeze(take(theta, index, 2), axisRange(1, 1 + *axes));
  };
  Val grid = column(*axes);
  // The coordinates start with that of the last axis.
  for (std::int64_t axis = 0; axis < *axes; ++axis) {
    const Val size = take(operand(call, 1), call.builder.ints({axis + 2})),
              count = cast(size, knownDType(theta));
    const Val doubled = cast(call.builder.positions(size), knownDType(theta)) * 2 + 1 - count;
    const Val along =
        doubled /
        (call.op.getInt("align_corners") != 0 ? make("Max", count - 1, {count.number(1)}) : count);
    grid = grid + unsqueeze(along, axisRange(1, 1 + *axes - axis)) * column(*axes - 1 - axis);
  }
  return {cast(grid, knownDType(operand(call, 0)))};
}

Type gridSampleType(const MetaCall& call) {
  choiceOf(call.op, "mode");
  choiceOf(call.op, "padding_mode");
  const std::size_t ranked = call.type(0).hasRank() ? 0 : 1;
  if (!call.type(ranked).hasRank()) return dtypeOfFirst(call);
  const std::size_t rank = dimsOf(call, ranked, 3).size();
  const Dims x = rankedDims(call, 0, rank);
  Dims dims = rankedDims(call, 1, rank);
  dims.front() = x[0];
  dims.back() = static_cast<std::int64_t>(rank) - 2;
  requireDims(call, 1, dims);
  dims.pop_back();
  dims.insert(dims.begin() + 1, x[1]);
  return {call.type(0).dtype(), std::move(dims)};
}

/// Keys's cubic convolution, with a = -0.75.
Taps cubicTaps(Val coordinate) {
  const Taps two = linearTaps(coordinate);
  const auto near = [](Val d) { return (d * 1.25 - 2.25) * d * d + 1; };
  const auto far = [](Val d) { return ((d * -0.75 + 3.75) * d - 6) * d + 3; };
  const Val position = two[0].position, after = two[1].weight, before = two[0].weight;
  return {{position - 1, far(after + 1)},
          {position, near(after)},
          {position + 1, near(before)},
          {position + 2, far(before + 1)}};
}

/// The pixel that stands in for one outside.
Val paddedPosition(Val position, Val size, const NeuralNetOperator& op) {
  const std::string& padding = op.getString("padding_mode");
  if (padding == "zeros") return position;
  if (padding == "border") return bounded(position, size.number(0), size - 1);
  // The mirror stands in the middle of the last pixel, or at its edge.
  const bool isAligned = op.getInt("align_corners") != 0;
  const Val period = make("Max", isAligned ? size * 2 - 2 : size * 2, {size.number(1)}),
            rest = make("Mod", position, {period});
  return make("Min", rest, {isAligned ? period - rest : period - 1 - rest});
}

Results gridSample(const BodyCall& call) {
  const DType dtype = knownDType(operand(call, 0));
  const Val x =
      isFloating(dtype) ? widened(operand(call, 0)) : cast(operand(call, 0), DType::Float64);
  const Val grid = cast(operand(call, 1), knownDType(x));
  const std::int64_t count = rankOf(x) - 2;
  const std::string& mode = call.op.getString("mode");
  std::vector<Taps> axes;
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const Val size = call.builder.size(x, axis + 2), length = cast(size, knownDType(x)),
              shifted = take(grid, count - 1 - axis, -1) + 1;
    const Val at = call.op.getInt("align_corners") != 0 ? shifted / 2 * (length - 1)
                                                        : (shifted * length - 1) / 2;
    Taps& taps =
        axes.emplace_back(mode == "nearest" ? Taps{{wholePosition(make("Round", at)), x.number(1)}}
                          : mode.ends_with("linear") ? linearTaps(at)
                                                     : cubicTaps(at));
    for (Tap& tap : taps) tap.position = paddedPosition(tap.position, size, call.op);
  }
  const Val y = Pixels(x).interpolated(unsqueeze(positions(x, 0), axisRange(1, 1 + count)), axes);
  Ints order = axisRange(0, count + 1);
  order.insert(order.begin() + 1, count + 1);
  return {cast(transpose(y, order), dtype)};
}

enum DeformOperand : std::uint8_t { kImage, kFilters, kShifts, kMapBias, kModulation };

Type deformConvType(const MetaCall& call) {
  Type result = typeAs("Conv", call, {kImage, kFilters, kMapBias});
  const std::int64_t groups = boundedInt(call.op, "offset_group");
  if (!call.type(kImage).hasRank() || !call.type(kFilters).hasRank()) return result;
  evenShare(call.type(kImage).dims()[1], groups, "offset groups");
  Dims dims = result.dims();
  dims[1] = product(std::span(call.type(kFilters).dims()).subspan(2)) * groups;
  requireDims(call, kModulation, dims);
  dims[1] = dims[1] * (std::ssize(dims) - 2);
  requireDims(call, kShifts, dims);
  return result;
}

Results deformConv(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = widened(operand(call, kImage)), w = widened(operand(call, kFilters)),
            shifts = widened(operand(call, kShifts));
  const std::size_t rank = knownRank(x);
  const Val offsetGroups = builder.ints({call.op.getInt("offset_group")}),
            groups = builder.ints({call.op.getInt("group")});
  const Results kernel = extents(w, 2, rank), grid = extents(shifts, 2, rank);
  const Val taps = volumeOf(builder, kernel), windows = volumeOf(builder, grid);
  // Each offset group is an image of its own.
  const Val images = extent(x, 0) * offsetGroups;
  const Val grouped =
      reshape(x, {images, extent(x, 1) / offsetGroups, builder.concat(extents(x, 2, rank))});
  const Val moves = reshape(shifts, {images, taps, builder.ints({std::ssize(grid)}), windows});
  const std::vector<Val> ofTap = coordinatesIn(builder, kernel),
                         ofWindow = coordinatesIn(builder, grid);
  std::vector<Taps> axes;
  for (const WindowAxis& step : windowAxes(call.op, grid.size())) {
    const std::size_t axis = axes.size();
    const Val usual =
        unsqueeze(ofTap[axis] * builder.integer(step.dilation), {1}) +
        (ofWindow[axis] * builder.integer(step.stride) - builder.integer(step.before));
    axes.push_back(
        linearTaps(take(moves, static_cast<std::int64_t>(axis), 2) + cast(usual, knownDType(x))));
  }
  Val samples = Pixels(grouped).interpolated(unsqueeze(builder.positions(images), {1, 2}), axes);
  if (has(call, kModulation))
    samples = samples * reshape(widened(operand(call, kModulation)),
                                {images, taps, windows, builder.ints({1})});
  const Val depth = extent(w, 1) * taps;
  const Val columns =
      reshape(transpose(samples, {0, 3, 1, 2}), {extent(x, 0), groups, depth, windows});
  const Val product = make("MatMul", reshape(w, {groups, extent(w, 0) / groups, depth}), {columns});
  Val y = reshape(product, {extent(x, 0), extent(w, 0), builder.concat(grid)});
  if (has(call, kMapBias))
    y = y + unsqueeze(widened(operand(call, kMapBias)), axisRange(1, 1 + std::ssize(grid)));
  return {cast(y, knownDType(operand(call, kImage)))};
}

}  // namespace

void addSampling(Registry& registry) {
  registry.add({.name = "AffineGrid",
                .operands = {In("size").ints()},
                .traits = Trait::ChecksValues,
                .meta = affineGridType,
                .body = affineGrid});
  const AttributeDef padding = oneOf("padding_mode", {"zeros", "border", "reflection"});
  OpDef sample{.name = "GridSample",
               .since = 20,
               .attributes = {padding, oneOf("mode", {"linear", "nearest", "cubic"})},
               .traits = Trait::ChecksValues,
               .meta = gridSampleType,
               .body = gridSample,
               .usualRanks = {4}};
  registry.add(sample);
  sample.since = 16;
  sample.until = 19;
  sample.attributes = {padding, oneOf("mode", {"bilinear", "nearest", "bicubic"})};
  registry.add(std::move(sample));
  registry.add({.name = "DeformConv",
                .attributes = {redundant("kernel_shape")},
                .traits = Trait::ChecksValues,
                .meta = deformConvType,
                .body = deformConv,
                .usualRanks = {4}});
}

}  // namespace nom::repr::rows
