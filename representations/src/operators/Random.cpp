// Operators that draw numbers.
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

Type dropout(const MetaCall& call) {
  requireOneElement(call, 1);
  requireOneElement(call, 2);
  return call.result == 0 ? likeFirst(call) : call.type(0).withDType(DType::Bool);
}

/// Before opset 10 it never dropped anything, and its mask had the type of its data. ONNX leaves
/// the mask's values open; ONNX Runtime gives zeros.
Results oldDropout(const BodyCall& call) {
  const Val x = operand(call, 0);
  if (call.resultCount == 1) return {x};
  return {x, make("Expand", x.number(0), {make("Shape", x)})};
}

Type drawnLikeFirst(const MetaCall& call) {
  return call.op.hasAttribute("dtype") ? call.type(0).withDType(dtypeAttribute(call.op, "dtype"))
                                       : likeFirst(call);
}

Type drawnInShape(const MetaCall& call) {
  const Ints& shape = call.op.getInts("shape");
  elementCount(shape);
  return {dtypeAttribute(call.op, "dtype"), {shape.begin(), shape.end()}};
}

Type multinomialType(const MetaCall& call) {
  return {dtypeAttribute(call.op, "dtype"),
          {rankedDims(call, 0, 2)[0], boundedInt(call.op, "sample_size", 0)}};
}

}  // namespace

void addRandom(Registry& registry) {
  registry.add({.name = "Dropout",
                .since = 10,
                .operands = {In("ratio").as(Kind::Float)},
                .traits = Trait::Random,
                .meta = dropout});
  registry.add({.name = "Dropout", .until = 9, .meta = likeFirst, .body = oldDropout});
  for (const char* name : {"RandomNormal", "RandomUniform"})
    registry.add({.name = name, .traits = Trait::Random, .meta = drawnInShape});
  for (const char* name : {"RandomNormalLike", "RandomUniformLike", "Bernoulli"})
    registry.add({.name = name, .traits = Trait::Random, .meta = drawnLikeFirst});
  registry.add(
      {.name = "Multinomial", .traits = Trait::Random, .meta = multinomialType, .usualRanks = {2}});
}

}  // namespace nom::repr::rows
