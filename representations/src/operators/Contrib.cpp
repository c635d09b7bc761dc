// The activations, products and normalisations that ONNX Runtime's optimiser fuses.
#include "Contrib.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Helpers.h"

namespace nom::repr::rows {
namespace {

Type withBiasType(const MetaCall& call) {
  if (call.has(1) && call.type(0).hasRank()) requireDims(call, 1, {dimsOf(call, 0, 1).back()});
  return likeFirst(call);
}

OpDef biasedGelu(const char* name, std::vector<OperandDef> operands, const char* approximate) {
  return {.name = name,
          .operands = std::move(operands),
          .types = Types::Floating,
          .meta = withBiasType,
          .body = [approximate](const BodyCall& call) {
            const Val x = has(call, 1) ? operand(call, 0) + operand(call, 1) : operand(call, 0);
            return spelled(call.builder, "Gelu", {x}, {{"approximate", std::string(approximate)}});
          }};
}

Type fusedConvType(const MetaCall& call) {
  Type result = typeAs("Conv", call, {0, 1, 2});
  if (result.hasRank()) requireDims(call, 3, result.dims());
  return result;
}

Results fusedConv(const BodyCall& call) {
  Val y = make("Conv", operand(call, 0), {operand(call, 1), optionalOperand(call, 2)},
               attributesNamed(
                   call.op, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  if (has(call, 3)) y = y + operand(call, 3);
  if (!call.op.hasAttribute("activation")) return {y};
  const std::string& name = choiceOf(call.op, "activation");
  const auto parameter = [&](std::size_t index) {
    const auto* given = std::get_if<Floats>(&call.op.getAttribute("activation_params"));
    if (!given || index >= given->size()) fail("it has too few activation_params for {}", name);
    return (*given)[index];
  };
  if (name == "Clip") return {make(name, y, {y.number(parameter(0)), y.number(parameter(1))})};
  if (name == "LeakyRelu") return {make(name, y, {}, {{"alpha", parameter(0)}})};
  if (name == "HardSigmoid")
    return {make(name, y, {}, {{"alpha", parameter(0)}, {"beta", parameter(1)}})};
  return {make(name, y)};
}

/// With `transBatch`, the rows of a factor lie along its first axis.
Ints orderOfFactor(const NeuralNetOperator& op, const std::string& side, std::size_t rank) {
  Ints order = axisRange(0, static_cast<std::int64_t>(rank));
  if (rank < 2) return order;
  if (op.getInt("transBatch" + side) != 0)
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (op.getInt("trans" + side) != 0) std::swap(order.back(), order.end()[-2]);
  return order;
}

Type fusedProductType(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return Type(sharedDType(call));
  const auto factor = [&](const Type& type, const char* side) {
    Dims dims;
    for (const std::int64_t axis : orderOfFactor(call.op, side, type.rank()))
      dims.push_back(type.dims()[static_cast<std::size_t>(axis)]);
    return Type(type.dtype(), std::move(dims));
  };
  const Type a = factor(call.type(0), "A"), b = factor(call.type(1), "B");
  return typeAs("MatMul", {call.op, std::array<Operand, 2>{{{&a}, {&b}}}}, {0, 1});
}

Results fusedProduct(const BodyCall& call) {
  const auto factor = [&](Val x, const char* side) {
    return transpose(x, orderOfFactor(call.op, side, knownRank(x)));
  };
  const Val a = factor(operand(call, 0), "A"),
            product = make("MatMul", a, {factor(operand(call, 1), "B")});
  return {call.op.getFloat("alpha") == 1 ? product : product * call.op.getFloat("alpha")};
}

/// The type of what a normalisation knows of each row.
Type statisticType(const Type& x, std::int64_t axis, DType dtype = DType::Float32) {
  if (!x.hasRank()) return Type(dtype);
  Dims dims = x.dims();
  std::fill(dims.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, dims.size())), dims.end(), 1);
  return {dtype, std::move(dims)};
}

Type contribNormType(const MetaCall& call) {
  if (call.result == 0) return call.type(0).withDType(call.type(1).dtype());
  return statisticType(call.type(0), call.op.getInt("axis"), dtypeAttribute(call.op, "stash_type"));
}

/// The result of an RMSNormalization, and if it is asked for, what that has scaled each row by.
Results rootMeanSquare(Val x, NodeRef scale, std::int64_t axis, double epsilon, bool givesFactor) {
  Builder& builder = x.builder();
  Results results =
      spelled(builder, "RMSNormalization", {x, scale}, {{"axis", axis}, {"epsilon", epsilon}});
  if (!givesFactor) return results;
  const Val wide = widened(x),
            axes = builder.ints(
                axisRange(static_cast<std::int64_t>(wrapAxis(axis, knownRank(x))), rankOf(x)));
  results.push_back(
      cast(1 / make("Sqrt", make("ReduceMean", wide * wide, {axes}) + epsilon), DType::Float32));
  return results;
}

Type skipNormType(const MetaCall& call) {
  const Type& x = call.type(0);
  if (x.hasRank()) {
    for (std::size_t index = 2; index < call.operands.size(); ++index)
      requireDims(call, index, {dimsOf(call, 0, 2).back()});
    // What is skipped may serve a whole batch.
    if (call.type(1).hasRank() && !std::ranges::equal(broadcastDims(x.dims(), call.type(1).dims()),
                                                      x.dims(), std::not_fn(conflict)))
      requireDims(call, 1, x.dims());
  }
  return call.result == 1 || call.result == 2 ? statisticType(x, -1) : likeFirst(call);
}

template <bool kCentres>
Results skipNorm(const BodyCall& call) {
  constexpr std::size_t kBias = kCentres ? 4 : 3;
  const DType dtype = knownDType(operand(call, 0));
  const auto wide = [&](std::size_t index) {
    return has(call, index) ? widened(operand(call, index)) : call.builder.absent();
  };
  Val sum = wide(0) + wide(1);
  if (has(call, kBias)) sum = sum + wide(kBias);
  const double epsilon = call.op.getFloat("epsilon");
  const bool givesMore = call.resultCount > 1;
  Results results = kCentres ? spelled(call.builder, "LayerNormalization", {sum, wide(2), wide(3)},
                                       {{"epsilon", epsilon}}, givesMore ? 3 : 1)
                             : rootMeanSquare(sum, wide(2), -1, epsilon, givesMore);
  results[0] = call.builder.cast(results[0], dtype);
  if (!kCentres && givesMore)
    results.insert(results.begin() + 1, autodiff::zerosLike(call.builder, results[1]));
  results.push_back(cast(sum, dtype));
  return results;
}

enum EmbedOperand : std::uint8_t {
  kWordIds,
  kSegmentIds,
  kWords,
  kPlaces,
  kSegments,
  kGamma,
  kBeta,
  kWordMask,
  kPlaceIds
};

Type embedType(const MetaCall& call) {
  const Dims ids = rankedDims(call, kWordIds, 2);
  const Dim hidden = rankedDims(call, kWords, 2)[1];
  if (call.has(kSegmentIds) != call.has(kSegments))
    fail("segment_ids and segment_embedding go together");
  for (const std::size_t index : {kSegmentIds, kWordMask}) requireDims(call, index, ids);
  for (const std::size_t index : {kGamma, kBeta}) requireDims(call, index, {hidden});
  requireDims(call, kPlaceIds, {rankedDims(call, kPlaceIds, 2)[0] == 1 ? 1 : ids[0], ids[1]});
  for (const auto& [index, table] :
       {std::pair{kWordIds, kWords}, {kSegmentIds, kSegments}, {kPlaceIds, kPlaces}}) {
    requireDims(call, table, {Dim(), hidden});
    requireWithin(call, index, 0, rankedDims(call, table, 2)[0] - 1);
  }
  return call.result == 1 ? Type(DType::Int32, {ids[0]})
                          : Type(sharedDType(call), {ids[0], ids[1], hidden});
}

Results embed(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val ids = operand(call, kWordIds);
  const auto rowsOf = [&](std::size_t table, Val indices) {
    return widened(take(operand(call, table), indices));
  };
  Val sum = rowsOf(kWords, ids) +
            rowsOf(kPlaces, has(call, kPlaceIds) ? operand(call, kPlaceIds) : positions(ids, 1));
  if (has(call, kSegments)) sum = sum + rowsOf(kSegments, operand(call, kSegmentIds));
  const NodeRef y = spelled(builder, "LayerNormalization",
                            {sum, widened(operand(call, kGamma)), widened(operand(call, kBeta))},
                            {{"epsilon", call.op.getFloat("epsilon")}})[0];
  Val words = filled(builder.integer(0, DType::Int32), {extent(ids, 0)});
  if (has(call, kWordMask)) {
    const Val mask = operand(call, kWordMask);
    words = make("ReduceSum", cast(make("Equal", mask, {mask.number(1)}), DType::Int32),
                 {builder.ints({1})}, {{"keepdims", 0}});
  }
  const DType dtype = knownDType(operand(call, kWords));
  return {builder.cast(y, dtype), words, cast(sum, dtype)};
}

void addContribNorms(Registry& registry) {
  const std::vector ofNorm{AttributeDef{"axis", Kind::Axis, std::int64_t{-1}},
                           floatAttribute("epsilon", 1e-5),
                           AttributeDef{"stash_type", Kind::DType, std::int64_t{1}}};
  // ONNX Runtime had this one before ONNX did.
  addContribOperator(registry, {.name = "::LayerNormalization",
                                .until = 16,
                                .operands = {"X", In("Scale").free(), omissible(In("B").free())},
                                .attributes = ofNorm,
                                .maxResults = 3,
                                .types = Types::Floating,
                                .meta = contribNormType,
                                .body = [](const BodyCall& call) {
                                  Results operands(call.operands.begin(), call.operands.end());
                                  operands[0] =
                                      cast(operand(call, 0), knownDType(operand(call, 1)));
                                  return spelled(call.builder, "LayerNormalization", operands,
                                                 call.op.getAttributes(), call.resultCount);
                                }});
  addContribOperator(registry, {.name = "::SimplifiedLayerNormalization",
                                .operands = {"X", In("scale").free()},
                                .attributes = ofNorm,
                                .maxResults = 2,
                                .types = Types::Floating,
                                .meta = contribNormType,
                                .body = [](const BodyCall& call) {
                                  return rootMeanSquare(
                                      operand(call, 0), operand(call, 1), call.op.getInt("axis"),
                                      call.op.getFloat("epsilon"), call.resultCount > 1);
                                }});
  const AttributeDef epsilon = floatAttribute("epsilon", 1e-12);
  addContribOperator(registry,
                     {.name = "SkipLayerNormalization",
                      .operands = {"input", "skip", "gamma", omissible("beta"), omissible("bias")},
                      .attributes = {epsilon},
                      .maxResults = 4,
                      .types = Types::Floating,
                      .meta = skipNormType,
                      .body = skipNorm<true>});
  addContribOperator(registry, {.name = "SkipSimplifiedLayerNormalization",
                                .operands = {"input", "skip", "gamma", omissible("bias")},
                                .attributes = {epsilon},
                                .maxResults = 4,
                                .types = Types::Floating,
                                .meta = skipNormType,
                                .body = skipNorm<false>});
  addContribOperator(
      registry,
      {.name = "EmbedLayerNormalization",
       .operands = {integers("input_ids"), omissible(integers("segment_ids")), "word_embedding",
                    "position_embedding", omissible("segment_embedding"), "gamma", "beta",
                    omissible(integers("mask")), omissible(integers("position_ids"))},
       .attributes = {epsilon, {"mask_index_type", Kind::Int}},
       .maxResults = 3,
       .types = Types::Floating,
       .traits = Trait::ChecksValues,
       .meta = embedType,
       .body = embed});
}

}  // namespace

void addContrib(Registry& registry) {
  addContribOperator(registry, biasedGelu("Gelu", {"X"}, "none"));
  addContribOperator(registry, biasedGelu("BiasGelu", {"A", "B"}, "none"));
  addContribOperator(registry, biasedGelu("FastGelu", {"X", omissible("bias")}, "tanh"));
  addContribOperator(registry,
                     {.name = "QuickGelu",
                      .operands = {"X"},
                      .attributes = {floatAttribute("alpha", 1.702)},
                      .types = Types::Floating,
                      .meta = likeFirst,
                      .body = [](const BodyCall& call) {
                        const Val x = operand(call, 0);
                        return Results{x * make("Sigmoid", x * call.op.getFloat("alpha"))};
                      }});
  std::vector<AttributeDef> ofConv = registry.named("Conv").attributes;
  ofConv.push_back(
      oneOf("activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"}));
  ofConv.push_back({"activation_params", Kind::FloatList});
  addContribOperator(registry, {.name = "FusedConv",
                                .operands = {"X", "W", omissible("B"), omissible("Z")},
                                .attributes = ofConv,
                                .types = Types::Floating,
                                .meta = fusedConvType,
                                .body = fusedConv,
                                .usualRanks = {3, 3, 4}});
  addContribOperator(registry,
                     {.name = "FusedMatMul",
                      .operands = {"A", "B"},
                      .attributes = {floatAttribute("alpha", 1), intAttribute("transA", 0),
                                     intAttribute("transB", 0), intAttribute("transBatchA", 0),
                                     intAttribute("transBatchB", 0)},
                      .types = Types::Floating,
                      .meta = fusedProductType,
                      .body = fusedProduct});
  addContribNorms(registry);
}

}  // namespace nom::repr::rows
