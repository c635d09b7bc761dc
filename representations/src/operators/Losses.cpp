// The losses of classification.
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

Type lossType(const MetaCall& call) {
  const bool reduces = choiceOf(call.op, "reduction") != "none";
  const DType dtype = call.type(0).dtype();
  if (call.type(0).hasRank()) {
    Dims dims = dimsOf(call, 0, 2);
    requireDims(call, 2, {dims[1]});
    dims.erase(dims.begin() + 1);
    requireDims(call, 1, dims);
  }
  if (call.result == 1) return likeFirst(call);
  return reduces ? Type(dtype, {}) : call.type(1).withDType(dtype);
}

Val lossOf(Val logProbabilities, const BodyCall& call) {
  Builder& builder = call.builder;
  const DType wide = knownDType(logProbabilities), dtype = knownDType(operand(call, 0));
  const Val zero = logProbabilities.number(0), classAxis = builder.ints({1});
  const Val given = cast(operand(call, 1), DType::Int64);
  const Val counts =
      call.op.hasAttribute("ignore_index")
          ? make("Not",
                 make("Equal", given, {builder.integer(call.op.getInt("ignore_index"), given)}))
          : make("Equal", given, {given});
  // An ignored label need not be a class at all.
  const Val labels = make("Where", counts, {given, given.number(0)});
  const Val picked =
      make("GatherElements", logProbabilities, {unsqueeze(labels, {1})}, {{"axis", 1}});
  const Val weights =
      has(call, 2) ? make("Gather", cast(operand(call, 2), wide), {labels}) : zero.number(1);
  const Val losses = make("Where", counts, {-make("Squeeze", picked, {classAxis}) * weights, zero});

  const auto sum = [](Val x) { return make("ReduceSum", x, {}, {{"keepdims", 0}}); };
  const std::string& reduction = call.op.getString("reduction");
  if (reduction == "none") return cast(losses, dtype);
  if (reduction == "sum") return cast(sum(losses), dtype);
  return cast(sum(losses) / sum(make("Where", counts, {weights, zero})), dtype);
}

Results crossEntropy(const BodyCall& call) {
  const Val scores = operand(call, 0);
  const Val logProbabilities = make("LogSoftmax", widened(scores), {}, {{"axis", 1}});
  const Val loss = lossOf(logProbabilities, call);
  if (call.resultCount == 1) return {loss};
  return {loss, cast(logProbabilities, knownDType(scores))};
}

}  // namespace

void addLosses(Registry& registry) {
  const AttributeDef reduction = oneOf("reduction", {"mean", "none", "sum"});
  registry.add({.name = "NegativeLogLikelihoodLoss",
                .attributes = {reduction},
                .meta = lossType,
                .body = [](const BodyCall& call) {
                  return Results{lossOf(widened(operand(call, 0)), call)};
                }});
  registry.add({.name = "SoftmaxCrossEntropyLoss",
                .attributes = {reduction},
                .meta = lossType,
                .body = crossEntropy});
}

}  // namespace nom::repr::rows
