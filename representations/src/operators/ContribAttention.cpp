// ONNX Runtime's forms of attention and of the rotary embedding, each by way of ONNX's.
#include <algorithm>
#include <limits>

#include "Contrib.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr::rows {
namespace {

/// [batch, sequence, heads * size] as [batch, heads, sequence, size].
Val headsFirst(Val x, Val heads) {
  return transpose(reshape(x, {extent(x, 0), extent(x, 1), heads, extent(x, 2) / heads}),
                   {0, 2, 1, 3});
}

Val headsJoined(Val x) {
  return reshape(transpose(x, {0, 2, 1, 3}),
                 {extent(x, 0), extent(x, 2), extent(x, 1) * extent(x, 3)});
}

/// A scale of 0 stands for the usual one.
Attributes scaleOf(const NeuralNetOperator& op) {
  return op.getFloat("scale") == 0 ? Attributes() : attributesNamed(op, {"scale"});
}

/// Throws unless an operand broadcasts to the scores in its first two axes, and has their last two.
void checkScoreBias(const MetaCall& call, std::size_t index, Dims scores) {
  const Dims own = rankedDims(call, index, 4);
  for (const std::size_t axis : {0U, 1U}) scores[axis] = own[axis] == 1 ? 1 : scores[axis];
  requireDims(call, index, scores);
}

/// A list has the end of each sequence's keys, and may go on with their starts. Any other mask has
/// a 0 for each key that is padding.
void checkPadding(const MetaCall& call, std::size_t index, const Dims& scores) {
  if (!call.has(index) || !call.type(index).hasRank()) return;
  const Dims& dims = call.type(index).dims();
  if (dims.size() == 1)
    return requireDims(call, index, {conflict(dims[0], scores[0] * 2) ? scores[0] : dims[0]});
  requireDims(
      call, index,
      dims.size() == 2 ? Dims{scores[0], scores[3]} : Dims{scores[0], scores[2], scores[3]});
}

/// Whether each key is padding, in a shape that broadcasts to the scores.
Val isPadding(Val mask, Val batch, Val keys) {
  Builder& builder = mask.builder();
  mask = cast(mask, DType::Int64);
  if (knownRank(mask) > 1)
    return unsqueeze(make("Less", mask, {mask.number(1)}),
                     knownRank(mask) == 2 ? Ints{1, 2} : Ints{1});
  const Val both = unsqueeze(builder.concat({mask, filled(mask.number(0), {batch})}), {1, 2, 3}),
            key = builder.positions(keys);
  return make("Or", make("Greater", key + 1, {partOf(both, 0, builder.ints({0}), batch)}),
              {make("Less", key, {partOf(both, 0, batch, batch * 2)})});
}

/// The result, the keys and the values. All operands have their heads first, and any but the first
/// three may be absent.
Results attend(const NeuralNetOperator& op, Val q, Val k, Val v, Val padding, Val bias,
               Val pastKeys, Val pastValues) {
  Builder& builder = q.builder();
  const Val keys = nn::isAbsent(pastKeys) ? extent(k, 2) : extent(k, 2) + extent(pastKeys, 2);
  if (!nn::isAbsent(padding)) {
    // The value may be beyond a float16.
    const Val like = widened(q),
              added = choose(isPadding(padding, extent(q, 0), keys),
                             like.number(op.getFloat("mask_filter_value")), like.number(0));
    const Val spread = filled(added, {extent(q, 2), keys});
    bias = nn::isAbsent(bias) ? spread : spread + widened(bias);
  }
  Attributes attributes = scaleOf(op);
  attributes.push_back({"is_causal", op.getInt("unidirectional")});
  Results results = spelled(builder, "Attention", {q, k, v, bias, pastKeys, pastValues},
                            std::move(attributes), 3);
  results[0] = headsJoined({builder, results[0]});
  return results;
}

enum ProjectedOperand : std::uint8_t {
  kHidden,
  kProjection,
  kProjectionBias,
  kMaskIndex,
  kPastBoth,
  kProjectedBias
};

/// The widths of the queries, the keys and the values, where they differ.
const Ints* statedWidths(const NeuralNetOperator& op) {
  const auto* widths = std::get_if<Ints>(&op.getAttribute("qkv_hidden_sizes"));
  if (!widths || widths->empty()) return nullptr;
  windowList(op, "qkv_hidden_sizes", 3, 1);
  if ((*widths)[0] != (*widths)[1]) fail("its queries and keys must be equally wide");
  return widths;
}

Type projectedType(const MetaCall& call) {
  const Dims x = rankedDims(call, kHidden, 3);
  const Dim heads = boundedInt(call.op, "num_heads"), whole = rankedDims(call, kProjection, 2)[1];
  const Ints* widths = statedWidths(call.op);
  const Dim ofKeys = widths ? (*widths)[0] : evenShare(whole, 3, "parts"),
            ofValues = widths ? (*widths)[2] : ofKeys;
  evenShare(ofValues, heads, "heads");
  requireDims(call, kProjection, {x[2], ofKeys * 2 + ofValues});
  requireDims(call, kProjectionBias, {whole});
  const Dim past = call.has(kPastBoth) ? rankedDims(call, kPastBoth, 5)[3] : 0,
            size = evenShare(ofKeys, heads, "heads");
  requireDims(call, kPastBoth, {2, x[0], heads, past, size});
  const Dims scores{x[0], heads, x[1], past + x[1]};
  checkPadding(call, kMaskIndex, scores);
  checkScoreBias(call, kProjectedBias, scores);
  return {sharedDType(call),
          call.result == 0 ? Dims{x[0], x[1], ofValues} : Dims{2, x[0], heads, scores[3], size}};
}

Results projectedAttention(const BodyCall& call) {
  Builder& builder = call.builder;
  Val all = make("MatMul", operand(call, kHidden), {operand(call, kProjection)});
  if (has(call, kProjectionBias)) all = all + operand(call, kProjectionBias);
  const Ints* widths = statedWidths(call.op);
  const Val width = widths ? builder.ints({widths->front()}) : extent(all, 2) / 3,
            heads = builder.ints({call.op.getInt("num_heads")});
  const auto third = [&](Val start, Val end) {
    return headsFirst(partOf(all, 2, start, end), heads);
  };
  const auto past = [&](std::int64_t index) {
    return has(call, kPastBoth) ? take(operand(call, kPastBoth), index) : builder.absent();
  };
  const Val q = third(builder.ints({0}), width), k = third(width, width * 2),
            v = third(width * 2, extent(all, 2)), pastKeys = past(0);
  const Results results = attend(call.op, q, k, v, optionalOperand(call, kMaskIndex),
                                 optionalOperand(call, kProjectedBias), pastKeys, past(1));
  if (call.resultCount == 1) return {results[0]};
  return {results[0],
          builder.concat({builder.unsqueeze(results[1], {0}), builder.unsqueeze(results[2], {0})})};
}

enum MultiHeadOperand : std::uint8_t {
  kQuery,
  kKey,
  kValue,
  kJointBias,
  kKeyPadding,
  kScoreBias,
  kOldKeys,
  kOldValues
};

/// The queries, keys or values of a MultiHeadAttention, with the heads first. One that is left out
/// is packed with the one before it, as [batch, sequence, heads, 2 or 3, size].
Dims multiHeadDims(const MetaCall& call, std::size_t index) {
  const Dim heads = boundedInt(call.op, "num_heads");
  const std::size_t source = call.has(index)  ? static_cast<MultiHeadOperand>(index)
                             : call.has(kKey) ? kKey
                                              : kQuery;
  if (!call.type(source).hasRank()) return {Dim(), heads, Dim(), Dim()};
  const Dims& dims = call.type(source).dims();
  if (!call.has(source == kQuery ? kKey : kValue)) {
    requireDims(call, source, {Dim(), Dim(), heads, source == kQuery ? 3 : 2, Dim()});
    return {dims[0], heads, dims[1], dims[4]};
  }
  if (index != kQuery && dims.size() == 4) return dims;
  return {rankedDims(call, source, 3)[0], heads, dims[1], evenShare(dims[2], heads, "heads")};
}

Type multiHeadType(const MetaCall& call) {
  if (call.has(kValue) && !call.has(kKey)) fail("it has values, but no keys");
  if (call.has(kOldKeys) != call.has(kOldValues)) fail("past_key and past_value go together");
  const Dims q = multiHeadDims(call, kQuery), k = multiHeadDims(call, kKey),
             v = multiHeadDims(call, kValue);
  if (!std::ranges::equal(Dims{k[0], k[1], k[3], v[0], v[1], v[2]},
                          Dims{q[0], q[1], q[3], q[0], q[1], k[2]}, std::not_fn(conflict)))
    fail("its queries, keys and values do not fit together");
  requireDims(call, kJointBias, {q[1] * (q[3] * 2 + v[3])});
  const Dim past = call.has(kOldKeys) ? rankedDims(call, kOldKeys, 4)[2] : 0;
  requireDims(call, kOldKeys, {q[0], q[1], past, k[3]});
  requireDims(call, kOldValues, {q[0], q[1], past, v[3]});
  const Dims scores{q[0], q[1], q[2], past + k[2]};
  checkPadding(call, kKeyPadding, scores);
  checkScoreBias(call, kScoreBias, scores);
  return {sharedDType(call), call.result == 0
                                 ? Dims{q[0], q[2], q[1] * v[3]}
                                 : Dims{q[0], q[1], scores[3], (call.result == 1 ? k : v)[3]}};
}

Results multiHeadAttention(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val heads = builder.ints({call.op.getInt("num_heads")});
  std::vector<Val> three;
  Val start = builder.ints({0});
  for (const std::size_t index : {kQuery, kKey, kValue}) {
    const std::size_t source = has(call, index)  ? static_cast<MultiHeadOperand>(index)
                               : has(call, kKey) ? kKey
                                                 : kQuery,
                      rank = knownRank(operand(call, source));
    Val x = operand(call, source);
    if (rank == 5)
      x = transpose(take(x, static_cast<std::int64_t>(index - source), 3), {0, 2, 1, 3});
    if (rank == 3) x = headsFirst(x, heads);
    const Val end = start + heads * extent(x, 3);
    // What comes with its heads first is a cache, and has its bias already.
    if (has(call, kJointBias) && rank != 4)
      x = x + reshape(partOf(operand(call, kJointBias), 0, start, end),
                      {heads, builder.ints({1}), extent(x, 3)});
    three.push_back(x);
    start = end;
  }
  return attend(call.op, three[0], three[1], three[2], optionalOperand(call, kKeyPadding),
                optionalOperand(call, kScoreBias), optionalOperand(call, kOldKeys),
                optionalOperand(call, kOldValues));
}

/// Rotates the first `width` elements of each head, or all if that is 0.
Val rotated(Val x, Val places, NodeRef cosines, NodeRef sines, std::int64_t interleaves,
            std::int64_t width) {
  const Val all = filled(places, {extent(x, 0), extent(x, 2)});
  return {x.builder(), spelled(x.builder(), "RotaryEmbedding", {x, cosines, sines, all},
                               {{"interleaved", interleaves}, {"rotary_embedding_dim", width}})[0]};
}

Type contribRotaryType(const MetaCall& call) {
  const Dims cache = rankedDims(call, 2, 2);
  requireDims(call, 3, cache);
  if (boundedInt(call.op, "rotary_embedding_dim", 0) > 0 &&
      boundedInt(call.op, "num_heads", 0) == 0 && call.type(0).hasRank() &&
      call.type(0).rank() == 3)
    fail("rotary_embedding_dim needs num_heads");
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return likeFirst(call);
  const Dims x = rankedDims(call, 0, call.type(0).rank() == 4 ? 4 : 3);
  const Dim& length = x.end()[-2];
  const bool isOffset = call.type(1).rank() < 2;
  isOffset ? requireOneElement(call, 1)
           : requireDims(call, 1, {call.type(1).dims()[0] == 1 ? 1 : x[0], length});
  requireWithin(call, 1, 0, cache[0] - (isOffset ? length : 1));
  return likeFirst(call);
}

Results contribRotary(const BodyCall& call) {
  const Val given = operand(call, 0), ids = cast(operand(call, 1), DType::Int64);
  const bool isFlat = knownRank(given) == 3;
  const std::int64_t width = call.op.getInt("rotary_embedding_dim");
  const Val x =
      !isFlat ? given
              : headsFirst(given, width > 0 ? call.builder.ints({call.op.getInt("num_heads")})
                                            : extent(given, 2) / (extent(operand(call, 2), 1) * 2));
  const Val y = rotated(x, knownRank(ids) < 2 ? ids + positions(x, 2) : ids, operand(call, 2),
                        operand(call, 3), call.op.getInt("interleaved"), width);
  return {isFlat ? headsJoined(y) : y};
}

/// The first three are those of a MultiHeadAttention.
enum GroupedOperand : std::uint8_t {
  kKeyCache = 3,
  kValueCache,
  kLastPlaces,
  kTotalLength,
  kCosines,
  kSines,
  kGivenPlaces,
  kGroupedBias,
  kSinks
};

Type groupedQueryType(const MetaCall& call) {
  const Dim heads = boundedInt(call.op, "num_heads"),
            keyHeads = boundedInt(call.op, "kv_num_heads");
  evenShare(heads, keyHeads, "groups of heads");
  if (call.has(kKey) != call.has(kValue) || call.has(kKeyCache) != call.has(kValueCache))
    fail("keys and values go together");
  if (call.op.getInt("do_rotary") != 0 && !(call.has(kCosines) && call.has(kSines)))
    fail("do_rotary needs cos_cache and sin_cache");
  const Dims q = rankedDims(call, kQuery, 3);
  const Dim size = evenShare(q[2], call.has(kKey) ? heads : heads + keyHeads * 2, "heads");
  for (const std::size_t index : {kKey, kValue})
    requireDims(call, index, {q[0], q[1], keyHeads * size});
  const Dim room = call.has(kKeyCache) ? rankedDims(call, kKeyCache, 4)[2] : 0,
            total = sizeIn(call, kTotalLength, 1);
  for (const std::size_t index : {kKeyCache, kValueCache})
    requireDims(call, index, {q[0], keyHeads, room, size});
  if ((total - q[1]).constant().value_or(0) < 0)
    fail("its total_sequence_length is {}, but it has {} queries", toString(total), toString(q[1]));
  if (call.type(kLastPlaces).hasRank() && conflict(product(call.type(kLastPlaces).dims()), q[0]))
    requireDims(call, kLastPlaces, {q[0]});
  // A first prompt may be padded at its end. Later tokens follow what is in the cache.
  const bool isLater = conflict(total, q[1]);
  requireWithin(call, kLastPlaces, isLater ? q[1] - 1 : 0,
                (isLater ? min(total, room + q[1]) : total) - 1);
  requireDims(call, kGivenPlaces, {q[0], q[1]});
  requireWithin(call, kGivenPlaces, 0, rankedDims(call, kCosines, 2)[0] - 1);
  requireDims(call, kSinks, {heads});
  checkScoreBias(call, kGroupedBias, {q[0], heads, q[1], total});
  if (call.result == 0) return {sharedDType(call), {q[0], q[1], heads * size}};
  return {
      sharedDType(call),
      {q[0], keyHeads,
       room.isConstant() && total.isConstant() ? room + total - min(room, total) : Dim(), size}};
}

/// What is added to the scores: the bias, and minus infinity for each key that a query cannot see.
Val groupedMask(const BodyCall& call, Val like, Val places, Val ends, Val room) {
  Builder& builder = call.builder;
  const Val key = builder.positions(room), query = unsqueeze(places, {1, 3});
  Val isHidden = make("Greater", key + 1, {unsqueeze(ends, {1, 2, 3})});
  if (call.op.getInt("causal") != 0)
    isHidden = make("Or", isHidden, {make("Greater", key, {query})});
  if (const std::int64_t window = call.op.getInt("local_window_size"); window >= 0)
    isHidden = make("Or", isHidden, {make("Greater", query - key + 1, {builder.integer(window)})});
  Val bias = like.number(0);
  if (has(call, kGroupedBias)) {
    const Val given = operand(call, kGroupedBias);
    bias = make("Pad", given, {builder.concat({builder.ints(Ints(7)), room - extent(given, 3)})});
  }
  return filled(choose(isHidden, like.number(-std::numeric_limits<double>::infinity()), bias),
                {extent(places, 1), room});
}

/// A sink takes its share of each softmax and gives nothing back, as a key and a value of zeros do
/// whose score is all bias. `operands` are the queries, keys, values and the mask.
void addSink(const BodyCall& call, Results& operands) {
  Builder& builder = call.builder;
  for (NodeRef& cache : std::span(operands).subspan(1, 2))
    cache = make("Pad", {builder, cache}, {builder.ints({0, 0, 0, 0, 0, 0, 1, 0})});
  const Val q(builder, operands[0]), one = builder.ints({1});
  const Val rows = builder.concat(extents(q, 0, 3)),
            sinks = has(call, kSinks) ? unsqueeze(operand(call, kSinks), {1, 2}) : q.number(0);
  operands[3] =
      builder.concat({filled({builder, operands[3]}, {rows, one}), filled(sinks, {rows, one})}, 3);
}

Results groupedQueryAttention(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val heads = builder.ints({call.op.getInt("num_heads")}),
            keyHeads = builder.ints({call.op.getInt("kv_num_heads")});
  const bool isPacked = !has(call, kKey);
  const Val all = headsFirst(operand(call, kQuery), isPacked ? heads + keyHeads * 2 : heads);
  Val q = isPacked ? partOf(all, 1, builder.ints({0}), heads) : all;
  Val k = isPacked ? partOf(all, 1, heads, heads + keyHeads)
                   : headsFirst(operand(call, kKey), keyHeads);
  const Val v = isPacked ? partOf(all, 1, heads + keyHeads, heads + keyHeads * 2)
                         : headsFirst(operand(call, kValue), keyHeads);
  const Val length = extent(q, 2),
            total = reshape(cast(operand(call, kTotalLength), DType::Int64), {builder.ints({1})});
  const Val ends = reshape(cast(operand(call, kLastPlaces), DType::Int64), {extent(q, 0)}) + 1;
  const Val starts = choose(make("Equal", total, {length}), total.number(0), ends - length),
            places = unsqueeze(starts, {1}) + positions(q, 2);
  if (call.op.getInt("do_rotary") != 0) {
    const std::optional<Shape> cache = operand(call, kCosines).type().staticShape();
    if (!cache || cache->size() != 2)
      throw Refusal(Refusal::Cause::Type, "the shape of its cos_cache is not known");
    for (Val* x : {&q, &k}) {
      *x = rotated(*x, has(call, kGivenPlaces) ? operand(call, kGivenPlaces) : places,
                   operand(call, kCosines), operand(call, kSines),
                   call.op.getInt("rotary_interleaved"), cache->back() * 2);
    }
  }
  const Val room =
      has(call, kKeyCache) ? make("Max", total, {extent(operand(call, kKeyCache), 2)}) : total;
  const auto appended = [&](std::size_t index, Val update) {
    Val cache = filled(q.number(0), {extent(q, 0), keyHeads, room, extent(q, 3)});
    if (has(call, index)) {
      const Val past = operand(call, index),
                more = builder.concat(
                    {builder.ints(Ints(6)), room - extent(past, 2), builder.ints({0})});
      const Val isFilled =
          make("Less", unsqueeze(builder.positions(room), {1}), {unsqueeze(starts, {1, 2, 3})});
      cache = builder.reshape(choose(isFilled, make("Pad", past, {more}), q.number(0)),
                              builder.shape(cache));
    }
    return spelled(builder, "TensorScatter", {cache, update, starts})[0];
  };
  const NodeRef keys = appended(kKeyCache, k), values = appended(kValueCache, v);
  Attributes attributes = scaleOf(call.op);
  attributes.push_back({"softcap", call.op.getFloat("softcap")});
  Results operands{q, keys, values, groupedMask(call, q, places, ends, room)};
  if (has(call, kSinks) || call.op.getInt("smooth_softmax") == 1) addSink(call, operands);
  const NodeRef y = spelled(builder, "Attention", operands, std::move(attributes))[0];
  return {headsJoined({builder, y}), keys, values};
}

}  // namespace

void addContribAttention(Registry& registry) {
  const auto add = [&](OpDef def) {
    def.types = Types::Floating;
    def.traits = Trait::ChecksValues;
    addContribOperator(registry, std::move(def));
  };
  const AttributeDef heads = requiredInt("num_heads"), scale = floatAttribute("scale", 0),
                     filter = floatAttribute("mask_filter_value", -10000);
  const AttributeDef direction = intAttribute("unidirectional", 0);
  add({.name = "Attention",
       .operands = {"input", "weights", omissible("bias"), omissible(integers("mask_index")),
                    omissible("past"), omissible("attention_bias"),
                    unreadOperand("past_sequence_length")},
       .attributes = {heads,
                      scale,
                      filter,
                      direction,
                      {"qkv_hidden_sizes", Kind::IntList},
                      only("do_rotary", 0),
                      only("past_present_share_buffer", 0),
                      {"rotary_embedding_dim", Kind::Int}},
       .maxResults = 2,
       .meta = projectedType,
       .body = projectedAttention});
  add({.name = "MultiHeadAttention",
       .operands = {"query", omissible("key"), omissible("value"), omissible("bias"),
                    omissible(integers("key_padding_mask")), omissible("attention_bias"),
                    omissible("past_key"), omissible("past_value"),
                    unreadOperand("past_sequence_length"), unreadOperand("cache_indirection")},
       .attributes = {heads, scale, filter, direction},
       .maxResults = 3,
       .meta = multiHeadType,
       .body = multiHeadAttention});
  add({.name = "RotaryEmbedding",
       .operands = {"input", integers("position_ids"), In("cos_cache").untrained(),
                    In("sin_cache").untrained()},
       .attributes = {intAttribute("interleaved", 0), intAttribute("num_heads", 0),
                      intAttribute("rotary_embedding_dim", 0), only("is_packed_batching", 0),
                      only("scale", 1.0)},
       .meta = contribRotaryType,
       .body = contribRotary});
  add({.name = "GroupQueryAttention",
       .operands = {"query", omissible("key"), omissible("value"), omissible("past_key"),
                    omissible("past_value"), integers("seqlens_k"),
                    integers("total_sequence_length"), omissible(In("cos_cache").untrained()),
                    omissible(In("sin_cache").untrained()), omissible(integers("position_ids")),
                    omissible("attention_bias"), omissible("head_sink"), unreadOperand("k_scale"),
                    unreadOperand("v_scale"), unreadOperand("q_norm_weight"),
                    unreadOperand("k_norm_weight"), unreadOperand("query_seqlens")},
       .attributes = {heads,
                      requiredInt("kv_num_heads"),
                      scale,
                      floatAttribute("softcap", 0),
                      intAttribute("causal", 1),
                      intAttribute("local_window_size", -1),
                      intAttribute("do_rotary", 0),
                      intAttribute("rotary_interleaved", 0),
                      intAttribute("smooth_softmax", -1),
                      only("qk_output", 0),
                      only("sliding_window_cache", 0),
                      only("k_quant_type", std::string("NONE")),
                      only("v_quant_type", std::string("NONE")),
                      {"kv_cache_bit_width", Kind::Int},
                      {"qk_norm_epsilon", Kind::Float},
                      {"q_norm_epsilon", Kind::Float},
                      {"k_norm_epsilon", Kind::Float}},
       .maxResults = 3,
       .meta = groupedQueryType,
       .body = groupedQueryAttention});
}

}  // namespace nom::repr::rows
