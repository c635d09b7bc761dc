// The layers of language models beside Attention: gates, experts, caches and linear recurrences.
#include <algorithm>
#include "Bodies.h"

namespace nom::repr::rows {
namespace {

Type gatedType(const MetaCall& call) {
  if (call.type(0).hasRank()) requireDims(call, 1, call.type(0).dims());
  return likeFirst(call);
}

OpDef gatedUnit(const char* name, const char* activation,
                std::vector<AttributeDef> attributes = {}) {
  return {
      .name = name,
      .attributes = std::move(attributes),
      .meta = gatedType,
      .body = [activation](const BodyCall& call) {
        const Val gate = make(activation, widened(operand(call, 0)), {}, call.op.getAttributes());
        const Val value = call.builder.reshape(widened(operand(call, 1)), call.builder.shape(gate));
        return Results{cast(gate * value, knownDType(operand(call, 0)))};
      }};
}

Type causalConvType(const MetaCall& call) {
  choiceOf(call.op, "activation");
  const Dims x = rankedDims(call, 0, 3);
  const Dim taps = rankedDims(call, 1, 3)[2];
  if (taps == 0) fail("its weight {} has an empty window", toString(call.type(1)));
  const Dims state{x[0], x[1], (taps - 1) * boundedInt(call.op, "dilation")};
  requireDims(call, 1, {x[1], 1, taps});
  requireDims(call, 2, {x[1]});
  requireDims(call, 3, state);
  return {sharedDType(call), call.result == 0 ? x : state};
}

/// By a Gather, as a Conv takes neither an empty input nor a number of groups that is not known.
Results causalConv(const BodyCall& call) {
  const Val x = operand(call, 0), weight = widened(operand(call, 1)),
            dilation = call.builder.integer(call.op.getInt("dilation"));
  const Val history = (extent(weight, 2) - 1) * dilation, length = extent(x, 2);
  const Val past =
      has(call, 3) ? operand(call, 3) : filled(x.number(0), {extent(x, 0), extent(x, 1), history});
  const Val whole = call.builder.concat({past, x}, 2);
  const Val windows =
      take(widened(whole), unsqueeze(positions(weight, 2) * dilation, {1}) + positions(x, 2), 2);
  Val y = make("Squeeze", make("MatMul", weight, {windows}), {call.builder.ints({2})});
  if (has(call, 2)) y = y + unsqueeze(widened(operand(call, 2)), {1});
  if (call.op.getString("activation") != "none") y = y * make("Sigmoid", y);
  return {cast(y, knownDType(x)), partOf(whole, 2, length, length + history)};
}

Type groupedProductType(const MetaCall& call) {
  const Dims x = rankedDims(call, 0, 2), choices = rankedDims(call, 2, 2);
  const Dims weights = rankedDims(call, 1, 3);
  const bool isTransposed = call.op.getInt("transB") != 0;
  const Dim& columns = weights[isTransposed ? 1 : 2];
  requireDims(call, 0, {choices[0], weights[isTransposed ? 2 : 1]});
  requireWithin(call, 2, 0, weights[0] - 1);
  requireDims(call, 3, {weights[0], columns});
  return {sharedDType(call), {x[0], choices[1], columns}};
}

/// One product for each group that is chosen at all, with the rows that chose it.
Results groupedProduct(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = widened(operand(call, 0)), choices = cast(operand(call, 2), DType::Int64);
  const Val count = extent(choices, 0) * extent(choices, 1), groups = reshape(choices, {count});
  const Val used = make("Unique", groups),
            rows = take(x, coordinatesIn(builder, extents(choices, 0, 2))[0]);
  const Val weights = widened(take(operand(call, 1), used));
  const bool isTransposed = call.op.getInt("transB") != 0;
  const Val columns = extent(weights, isTransposed ? 1 : 2),
            zeros = filled(x.number(0), {count, columns});
  const auto step = [&](Builder& inner, NodeRef trip, const Results& sofar) {
    const Val places =
        transpose(make("NonZero", make("Equal", take({inner, used}, trip), {groups})), {1, 0});
    const Val chosen = take({inner, rows}, make("Squeeze", places, {inner.ints({1})}));
    const Val product =
        make("Gemm", chosen, {take({inner, weights}, trip)}, {{"transB", isTransposed ? 1 : 0}});
    return Results{make("ScatterND", {inner, sofar[0]}, {places, product})};
  };
  Val y = reshape({builder, builder.loop(builder.size(used, 0), {zeros}, step, {zeros.type()})[0]},
                  {extent(x, 0), extent(choices, 1), columns});
  if (has(call, 3)) y = y + widened(take(operand(call, 3), choices));
  return {cast(y, knownDType(operand(call, 0)))};
}

Type tensorScatterType(const MetaCall& call) {
  const bool wraps = choiceOf(call.op, "mode") == "circular";
  if (!call.type(0).hasRank()) return likeFirst(call);
  Dims dims = dimsOf(call, 0, 2);
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), dims.size());
  if (axis == 0) fail("its axis cannot be that of the batch");
  const Dim length = rankedDims(call, 1, dims.size())[axis], room = dims[axis] - length;
  if (room.constant().value_or(0) < 0)
    fail("its update {} is longer than its cache {}", toString(call.type(1)),
         toString(call.type(0)));
  dims[axis] = length;
  requireDims(call, 1, dims);
  requireDims(call, 2, {dims[0]});
  if (!wraps) requireWithin(call, 2, 0, room);
  return likeFirst(call);
}

Results tensorScatter(const BodyCall& call) {
  const Val cache = operand(call, 0), update = operand(call, 1);
  const std::int64_t rank = rankOf(cache);
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), knownRank(cache));
  Val places =
      unsqueeze(positions(update, axis), axisRange(1, rank - static_cast<std::int64_t>(axis)));
  if (has(call, 2))
    places = places + unsqueeze(cast(operand(call, 2), DType::Int64), axisRange(1, rank));
  if (call.op.getString("mode") == "circular")
    places = make("Mod", places, {make("Max", extent(cache, axis), {places.number(1)})});
  return {make("ScatterElements", cache, {filled(places, {call.builder.shape(update)}), update},
               {{"axis", call.op.getInt("axis")}})};
}

enum LinearAttentionOperand : std::uint8_t { kQueries, kKeys, kValues, kPastState, kDecay, kRate };

struct HeadCounts {
  explicit HeadCounts(const NeuralNetOperator& op)
      : queries(boundedInt(op, "q_num_heads")),
        keys(boundedInt(op, "kv_num_heads")),
        values(boundedInt(op, "v_num_heads", 0)) {
    if (values > 0 && queries != keys)
      fail("with v_num_heads, q_num_heads must equal kv_num_heads");
    if (values == 0) values = keys;
    results = std::max(queries, values);
    evenShare(queries, keys, "groups of heads");
    evenShare(values, keys, "groups of heads");
  }

  std::int64_t queries, keys, values, results = 0;
};

Type linearAttentionType(const MetaCall& call) {
  const HeadCounts heads(call.op);
  const std::string& rule = choiceOf(call.op, "update_rule");
  if (call.has(kDecay) != rule.starts_with("gated") || call.has(kRate) != rule.ends_with("delta"))
    fail(
        "it takes a decay if its rule is gated, and a beta if it is a delta rule, but its rule is "
        "'{}'",
        rule);
  const Dims q = rankedDims(call, kQueries, 3);
  const Dim keySize = evenShare(q[2], heads.queries, "heads"),
            valueSize = evenShare(rankedDims(call, kValues, 3)[2], heads.values, "heads");
  const Dims state{q[0], heads.values, keySize, valueSize};
  requireDims(call, kKeys, {q[0], q[1], keySize * heads.keys});
  requireDims(call, kValues, {q[0], q[1], Dim()});
  requireDims(call, kPastState, state);
  const auto requireEither = [&](std::size_t index, const Dim& other) {
    const Dim last = rankedDims(call, index, 3)[2];
    requireDims(call, index, {q[0], q[1], conflict(last, other) ? Dim(heads.values) : last});
  };
  requireEither(kDecay, keySize * heads.values);
  requireEither(kRate, 1);
  if (call.result == 0) return {sharedDType(call), {q[0], q[1], valueSize * heads.results}};
  const DType dtype = call.has(kPastState) ? call.type(kPastState).dtype() : sharedDType(call);
  return {dtype, call.result == 1 ? state : Dims{q[0], q[1], heads.values, keySize, valueSize}};
}

Results linearAttention(const BodyCall& call) {
  Builder& builder = call.builder;
  const HeadCounts heads(call.op);
  const Val query = widened(operand(call, kQueries)), one = builder.ints({1}),
            count = builder.ints({heads.values});
  const DType wide = knownDType(query);
  const Val batch = extent(query, 0), length = extent(query, 1),
            keySize = extent(query, 2) / builder.ints({heads.queries});
  const Val valueSize = extent(operand(call, kValues), 2) / count,
            group = builder.ints({heads.results / heads.values});
  // Each operand becomes [time, batch, head of the state, rows, columns].
  const auto byTime = [&](std::size_t index, Val own, Val rows, Val columns) {
    return transpose(reshape(cast(operand(call, index), wide), {batch, length, own, rows, columns}),
                     {1, 0, 2, 3, 4});
  };
  const auto ofKeyHeads = [&](std::size_t index, Val rows) {
    const Val x = byTime(index, builder.ints({heads.keys}), rows, keySize);
    return heads.keys == heads.values
               ? x
               : take(x, builder.positions(count) / builder.integer(heads.values / heads.keys), 2);
  };
  const double given = call.op.getFloat("scale");
  const Val q = ofKeyHeads(kQueries, group) *
                (given != 0 ? query.number(given) : 1 / make("Sqrt", cast(keySize, wide)));
  const Val k = ofKeyHeads(kKeys, one), v = byTime(kValues, count, one, valueSize);
  const Val decay =
      has(call, kDecay)
          ? make("Exp", byTime(kDecay, count, extent(operand(call, kDecay), 2) / count, one))
          : builder.absent();
  const Val rate = has(call, kRate) ? byTime(kRate, extent(operand(call, kRate), 2), one, one)
                                    : builder.absent();
  const Results sizes{batch, count, keySize, valueSize};
  const Val stateShape = builder.concat(sizes);
  const Val first = has(call, kPastState) ? reshape(cast(operand(call, kPastState), wide), sizes)
                                          : filled(query.number(0), sizes);
  const auto step = [&](Builder& inner, NodeRef trip, const Results& carried) {
    const auto now = [&](NodeRef all) { return take({inner, all}, trip); };
    Val state(inner, carried[0]), update = now(v);
    const Val key = now(k);
    if (has(call, kDecay)) state = state * now(decay);
    if (has(call, kRate)) update = now(rate) * (update - make("MatMul", key, {state}));
    state = inner.reshape(state + transpose(key, {0, 1, 3, 2}) * update, stateShape);
    Results results{state, make("MatMul", now(q), {state})};
    if (call.resultCount > 2) results.push_back(state);
    return results;
  };
  const Results last = builder.loop(single(length), {first}, step, {first.type()});
  const DType dtype = knownDType(operand(call, kQueries)),
              ofState = has(call, kPastState) ? knownDType(operand(call, kPastState)) : dtype;
  const Val y = reshape({builder, last[1]}, {length, batch, count * group * valueSize});
  Results results{cast(transpose(y, {1, 0, 2}), dtype),
                  cast(reshape({builder, last[0]}, sizes), ofState)};
  if (call.resultCount > 2)
    results.push_back(cast(
        transpose(reshape({builder, last[2]}, {length, stateShape}), {1, 0, 2, 3, 4}), ofState));
  return results;
}

}  // namespace

void addLanguageModels(Registry& registry) {
  registry.add(gatedUnit("GeGLU", "Gelu", {oneOf("approximate", {"none", "tanh"})}));
  registry.add(gatedUnit("SwiGLU", "Swish"));
  registry.add({.name = "CausalConvWithState",
                .attributes = {oneOf("activation", {"none", "silu", "swish"})},
                .traits = Trait::ChecksValues,
                .meta = causalConvType,
                .body = causalConv,
                .usualRanks = {3}});
  registry.add({.name = "GroupedMatMul",
                .traits = Trait::ChecksValues,
                .meta = groupedProductType,
                .body = groupedProduct});
  registry.add({.name = "TensorScatter",
                .attributes = {oneOf("mode", {"linear", "circular"})},
                .traits = Trait::ChecksValues | Trait::Exact,
                .meta = tensorScatterType,
                .body = tensorScatter});
  registry.add({.name = "LinearAttention",
                .attributes = {oneOf("update_rule", {"linear", "gated", "delta", "gated_delta"}),
                               redundant("chunk_size")},
                .traits = Trait::ChecksValues,
                .meta = linearAttentionType,
                .body = linearAttention});
}

}  // namespace nom::repr::rows
