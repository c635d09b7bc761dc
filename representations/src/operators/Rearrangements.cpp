// Composites that place elements by their position: blocks of pixels, triangles, one-hot vectors.
#include <cmath>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

template <bool kToSpace>
Type blocksType(const MetaCall& call) {
  const std::int64_t block = call.op.getInt("blocksize");
  if (block < 1 || block > INT32_MAX) fail("its blocksize cannot be {}", block);
  choiceOf(call.op, "mode");
  requireDims(call, 0, Dims(4));
  const Dims x = call.type(0).hasRank() ? call.type(0).dims() : Dims(4);
  const auto share = [](const Dim& whole, std::int64_t parts) {
    return evenShare(whole, parts, "parts");
  };
  return {call.type(0).dtype(),
          kToSpace ? Dims{x[0], share(x[1], block * block), x[2] * block, x[3] * block}
                   : Dims{x[0], x[1] * block * block, share(x[2], block), share(x[3], block)}};
}

Results depthToSpace(const BodyCall& call) {
  const Val x = operand(call, 0), block = call.builder.ints({call.op.getInt("blocksize")});
  const Val n = extent(x, 0), c = extent(x, 1) / (block * block), h = extent(x, 2),
            w = extent(x, 3);
  const Val moved = call.op.getString("mode") == "DCR"
                        ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                        : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(moved, {n, c, h * block, w * block})};
}

Results spaceToDepth(const BodyCall& call) {
  const Val x = operand(call, 0), block = call.builder.ints({call.op.getInt("blocksize")});
  const Val n = extent(x, 0), c = extent(x, 1), h = extent(x, 2) / block, w = extent(x, 3) / block;
  const Val moved = transpose(
      reshape(x, {n, c, h, block, w, block}),
      call.op.getString("mode") == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
  return {reshape(moved, {n, c * block * block, h, w})};
}

Type triluType(const MetaCall& call) {
  if (call.type(0).hasRank()) dimsOf(call, 0, 2);
  requireOneElement(call, 1);
  return likeFirst(call);
}

Results trilu(const BodyCall& call) {
  const Val x = operand(call, 0);
  const std::size_t rank = knownRank(x);
  const Val diagonal = positions(x, rank - 1) - unsqueeze(positions(x, rank - 2), {1});
  const Val k =
      has(call, 1) ? reshape(cast(operand(call, 1), DType::Int64), {}) : diagonal.number(0);
  const Val kept = make(call.op.getInt("upper") ? "GreaterOrEqual" : "LessOrEqual", diagonal, {k});
  return {make("Where", kept, {x, x.number(0)})};
}

Type oneHotType(const MetaCall& call) {
  requireOneElement(call, 1);
  requireDims(call, 2, {2});
  Dim depth;
  if (const TensorData* data = call.operands[1].data) {
    const double value = data->doubleAt(0);
    if (!(value >= 1 && value < 0x1p53)) fail("its depth cannot be {}", value);
    depth = static_cast<std::int64_t>(value);
  } else if (const auto elements = tracked(call, 1);
             elements && elements->front().isNonNegative()) {
    depth = elements->front();
  }
  if (!call.type(0).hasRank()) return Type(sharedDType(call));
  Dims dims = call.type(0).dims();
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), dims.size() + 1);
  dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(axis), depth);
  return {sharedDType(call), std::move(dims)};
}

Results oneHot(const BodyCall& call) {
  const Val indices = cast(operand(call, 0), DType::Int64), zero = indices.number(0);
  const Val depth = reshape(cast(operand(call, 1), DType::Int64), {});
  const std::size_t rank = knownRank(indices) + 1, axis = wrapAxis(call.op.getInt("axis"), rank);
  const Val wrapped = make("Where", make("Less", indices, {zero}), {indices + depth, indices});
  const Val classes = unsqueeze(make("Range", zero, {depth, zero.number(1)}),
                                axisRange(1, static_cast<std::int64_t>(rank - axis)));
  const Val isHot = make("Equal", unsqueeze(wrapped, {static_cast<std::int64_t>(axis)}), {classes});
  const Val values = operand(call, 2);
  return {make("Where", isHot,
               {make("Gather", values, {zero.number(1)}), make("Gather", values, {zero})})};
}

}  // namespace

void addRearrangements(Registry& registry) {
  const AttributeDef mode = oneOf("mode", {"DCR", "CRD"});
  registry.add({.name = "DepthToSpace",
                .attributes = {mode},
                .traits = Trait::Exact,
                .meta = blocksType<true>,
                .body = depthToSpace,
                .usualRanks = {4}});
  registry.add({.name = "SpaceToDepth",
                .attributes = {mode},
                .traits = Trait::Exact,
                .meta = blocksType<false>,
                .body = spaceToDepth,
                .usualRanks = {4}});
  registry.add({.name = "Trilu",
                .operands = {In("k").as(Kind::Int)},
                .traits = Trait::Exact,
                .meta = triluType,
                .body = trilu});
  registry.add({.name = "OneHot",
                .operands = {In("indices").free(), In("depth").free().as(Kind::Int)},
                .attributes = {{"axis", Kind::Int}},
                .traits = Trait::Exact,
                .meta = oneHotType,
                .body = oneHot});
}

}  // namespace nom::repr::rows
