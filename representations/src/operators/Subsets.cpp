// Operators that select elements by a mask, by their values, or by their place.
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

/// The first operand with fewer positions along the attribute `axis`, or without that as a list.
Type thinnedOut(const MetaCall& call) {
  if (!call.op.hasAttribute("axis")) return {call.type(0).dtype(), Dims(1)};
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  dims[wrapAxis(call.op.getInt("axis"), dims.size())] = Dim();
  return {call.type(0).dtype(), std::move(dims)};
}

Type compressedType(const MetaCall& call) {
  rankedDims(call, 1, 1);
  return thinnedOut(call);
}

Results compress(const BodyCall& call) {
  const Val x = operand(call, 0), kept = take(make("NonZero", operand(call, 1)), 0);
  if (call.op.hasAttribute("axis")) return {take(x, kept, call.op.getInt("axis"))};
  return {take(reshape(x, {call.builder.count(x)}), kept)};
}

Type uniqueType(const MetaCall& call) {
  if (call.result == 0) return thinnedOut(call);
  if (call.result != 2 || !call.type(0).hasRank()) return {DType::Int64, Dims(1)};
  const Dims& dims = call.type(0).dims();
  return {DType::Int64,
          {call.op.hasAttribute("axis") ? dims[wrapAxis(call.op.getInt("axis"), dims.size())]
                                        : product(dims)}};
}

Type eyeType(const MetaCall& call) {
  return {call.op.hasAttribute("dtype") ? dtypeAttribute(call.op, "dtype") : call.type(0).dtype(),
          rankedDims(call, 0, 2)};
}

Results eye(const BodyCall& call) {
  const Val x = operand(call, 0), diagonal = positions(x, 1) - unsqueeze(positions(x, 0), {1});
  const DType dtype =
      call.op.hasAttribute("dtype") ? dtypeAttribute(call.op, "dtype") : knownDType(x);
  return {cast(make("Equal", diagonal, {call.builder.integer(call.op.getInt("k"))}), dtype)};
}

}  // namespace

void addSubsets(Registry& registry) {
  registry.add(
      {.name = "Compress", .traits = Trait::Exact, .meta = compressedType, .body = compress});
  registry.add({.name = "Unique", .meta = uniqueType});
  registry.add({.name = "EyeLike", .meta = eyeType, .body = eye, .usualRanks = {2}});
}

}  // namespace nom::repr::rows
