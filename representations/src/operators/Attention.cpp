// Attention, and the rotary position embedding that goes with it.
#include <algorithm>
#include <limits>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

enum AttentionOperand : std::uint8_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };

/// An operand as [batch, heads, sequence, head size]. One of rank 3 has its heads side by side.
Dims headDims(const MetaCall& call, std::size_t index, const char* heads) {
  if (!call.type(index).hasRank()) return Dims(4);
  const Dims& dims = dimsOf(call, index, 3);
  if (dims.size() == 4) return dims;
  if (dims.size() > 4) fail("it takes a rank of 3 or 4, but got {}", toString(call.type(index)));
  if (!call.op.hasAttribute(heads)) fail("an operand of rank 3 needs the attribute '{}'", heads);
  const Dim count = call.op.getInt(heads);
  return {dims[0], count, dims[1], evenShare(dims[2], count, "heads")};
}

/// [batch, sequence, heads * size] as [batch, sequence, heads, size].
Val splitHeads(Val x, std::int64_t count) {
  const Val heads = x.builder().ints({count});
  return reshape(x, {extent(x, 0), extent(x, 1), heads, extent(x, 2) / heads});
}

Val joinHeads(Val x) {
  return reshape(x, {extent(x, 0), extent(x, 1), extent(x, 2) * extent(x, 3)});
}

void checkMask(const MetaCall& call, const Dims& scores) {
  if (!call.has(kMask) || !call.type(kMask).hasRank()) return;
  const Dims& mask = dimsOf(call, kMask, 1);
  // Its last axis may be short; the others broadcast.
  bool fits = mask.size() <= 4 && (scores[3] - mask.back()).constant().value_or(0) >= 0;
  for (std::size_t axis = 0; fits && axis + 1 < mask.size(); ++axis) {
    fits = mask[axis] == 1 || !conflict(mask[axis], scores[axis + 4 - mask.size()]);
  }
  if (!fits) {
    fail("its mask {} does not fit the scores {}", toString(call.type(kMask)),
         toString(Type(call.type(kQ).dtype(), scores)));
  }
}

Type attentionType(const MetaCall& call) {
  const Dims q = headDims(call, kQ, "q_num_heads"), k = headDims(call, kK, "kv_num_heads"),
             v = headDims(call, kV, "kv_num_heads");
  if (conflict(q[0], k[0]) || conflict(q[3], k[3]) ||
      !std::equal(k.begin(), k.end() - 1, v.begin(), std::not_fn(conflict))) {
    fail("Q {}, K {} and V {} do not fit together", toString(call.type(kQ)),
         toString(call.type(kK)), toString(call.type(kV)));
  }
  evenShare(q[1], k[1], "groups of query heads");
  const std::int64_t mode = call.op.getInt("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) fail("its qk_matmul_output_mode must be 0 to 3, but is {}", mode);
  if (call.has(kPastKey) != call.has(kPastValue)) fail("past_key and past_value go together");
  if (call.has(kPastKey) && call.has(kLengths))
    fail("it takes either past_key or nonpad_kv_seqlen, and not both");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (call.op.getInt(side) < -1) fail("its {} cannot be {}", side, call.op.getInt(side));
  }
  Dim past = 0;
  if (call.has(kPastKey))
    past = call.type(kPastKey).hasRank() ? dimsOf(call, kPastKey, 4)[2] : Dim();
  requireDims(call, kPastKey, {k[0], k[1], past, k[3]});
  requireDims(call, kPastValue, {v[0], v[1], past, v[3]});
  requireDims(call, kLengths, {q[0]});
  const Dims scores{q[0], q[1], q[2], past + k[2]};
  checkMask(call, scores);

  const DType dtype = sharedDType(call);
  if (call.result == 1) return {dtype, {k[0], k[1], scores[3], k[3]}};
  if (call.result == 2) return {call.type(kV).dtype(), {v[0], v[1], scores[3], v[3]}};
  if (call.result == 3) return {dtype, scores};
  if (!call.type(kQ).hasRank()) return Type(dtype);
  if (call.type(kQ).rank() == 3) return {dtype, {q[0], q[2], q[1] * v[3]}};
  return {dtype, {q[0], q[1], q[2], v[3]}};
}

Val headsOf(const BodyCall& call, std::size_t index, const char* heads) {
  const Val x = operand(call, index);
  return knownRank(x) == 4 ? x : transpose(splitHeads(x, call.op.getInt(heads)), {0, 2, 1, 3});
}

/// Each head of keys or values, once for each query head of its group.
Val repeatedFor(Val q, Val x) {
  if (knownRank(q) == 4 && knownRank(x) == 4 && q.type().dims()[1] == x.type().dims()[1]) return x;
  return make("Gather", x, {positions(q, 1) / (extent(q, 1) / extent(x, 1))}, {{"axis", 1}});
}

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// The operand `attn_mask` as what is added to the scores.
Val additiveMask(Val scores, const BodyCall& call) {
  Val mask = operand(call, kMask);
  if (knownDType(mask) == DType::Bool)
    mask = make("Where", mask, {scores.number(0), scores.number(kNever)});
  mask = cast(mask, knownDType(scores));
  if (mask.type().dims().back() == scores.type().dims().back()) return mask;
  const Val missing = extent(scores, 3) - extent(mask, knownRank(mask) - 1);
  const Val pads = make("Concat", call.builder.ints({0}), {missing}, {{"axis", 0}});
  return make("Pad", mask, {pads, scores.number(kNever), call.builder.ints({-1})});
}

/// Which keys a query may see by its position; nothing if all.
std::optional<Val> visibleKeys(Val scores, const BodyCall& call) {
  const std::int64_t left = call.op.getInt("left_window_size");
  const std::int64_t right = call.op.getInt("is_causal") ? 0 : call.op.getInt("right_window_size");
  if (left < 0 && right < 0 && !has(call, kLengths)) return std::nullopt;
  std::optional<Val> visible;
  const auto require = [&](Val condition) {
    visible = visible ? make("And", *visible, {condition}) : condition;
  };
  // The queries are the last positions of the filled cache.
  const Val key = positions(scores, 3);
  Val query = unsqueeze(positions(scores, 2), {1});
  if (has(call, kPastKey)) query = query + extent(operand(call, kPastKey), 2);
  if (has(call, kLengths)) {
    const Val lengths = unsqueeze(cast(operand(call, kLengths), DType::Int64), {1, 2, 3});
    query = query + (lengths - extent(scores, 2));
    require(make("Less", key, {lengths}));
  }
  if (left >= 0) require(make("LessOrEqual", query - key, {call.builder.integer(left, key)}));
  if (right >= 0) require(make("LessOrEqual", key - query, {call.builder.integer(right, key)}));
  return visible;
}

struct Masked {
  Val scores;
  /// Which queries see no key at all; nothing if none can.
  std::optional<Val> isBlind;
};

Masked masked(Val scores, const BodyCall& call) {
  const Val never = scores.number(kNever);
  Val bias = has(call, kMask) ? additiveMask(scores, call) : scores.number(0);
  if (has(call, kMask)) scores = scores + bias;
  if (const std::optional<Val> visible = visibleKeys(scores, call)) {
    scores = make("Where", *visible, {scores, never});
    bias = make("Where", *visible, {bias, never});
  }
  if (!has(call, kMask) && !has(call, kLengths) && call.op.getInt("left_window_size") < 0)
    return {scores};
  return {scores, make("Equal", make("ReduceMax", bias, {call.builder.ints({-1})}), {never})};
}

Results attention(const BodyCall& call) {
  const DType dtype = knownDType(operand(call, kQ));
  const Val q = widened(headsOf(call, kQ, "q_num_heads"));
  const DType wide = knownDType(q);
  const auto present = [&](std::size_t index, std::size_t past) {
    const Val x = headsOf(call, index, "kv_num_heads");
    return has(call, past) ? make("Concat", operand(call, past), {x}, {{"axis", 2}}) : x;
  };
  const Val k = present(kK, kPastKey), v = present(kV, kPastValue);
  const Val scale = call.op.hasAttribute("scale") ? q.number(call.op.getFloat("scale"))
                                                  : 1 / make("Sqrt", cast(extent(q, 3), wide));

  // The stages, in the order in which qk_matmul_output_mode numbers them.
  std::vector<Val> stages{
      make("MatMul", q * scale, {transpose(repeatedFor(q, cast(k, wide)), {0, 1, 3, 2})})};
  const double cap = call.op.getFloat("softcap");
  stages.push_back(cap > 0 ? make("Tanh", stages.back() / cap) * cap : stages.back());
  const auto [scores, isBlind] = masked(stages.back(), call);
  stages.push_back(scores);
  const bool wantsDouble = call.op.hasAttribute("softmax_precision") &&
                           dtypeAttribute(call.op, "softmax_precision") == DType::Float64;
  stages.push_back(
      cast(make("Softmax", cast(stages.back(), wantsDouble ? DType::Float64 : wide)), wide));

  if (isBlind) stages.back() = make("Where", *isBlind, {q.number(0), stages.back()});

  Val y = cast(make("MatMul", stages.back(), {repeatedFor(q, cast(v, wide))}), dtype);
  if (knownRank(operand(call, kQ)) == 3) y = joinHeads(transpose(y, {0, 2, 1, 3}));
  if (call.resultCount < 4) return {y, k, v};
  const std::size_t shown = wrapAxis(call.op.getInt("qk_matmul_output_mode"), stages.size());
  return {y, k, v, cast(stages[shown], dtype)};
}

Type rotaryType(const MetaCall& call) {
  const Dims x = headDims(call, 0, "num_heads");
  const std::int64_t given = call.op.getInt("rotary_embedding_dim");
  if (given < 0 || (x[3] - given).constant().value_or(0) < 0) {
    fail("cannot rotate {} of a head's {} elements", given, toString(x[3]));
  }
  const Dim half = evenShare(given == 0 ? x[3] : Dim(given), 2, "halves");
  for (const std::size_t cache : {1U, 2U}) {
    requireDims(call, cache, call.has(3) ? Dims{Dim(), half} : Dims{x[0], x[2], half});
  }
  requireDims(call, 3, {x[0], x[2]});
  return likeFirst(call);
}

Results rotary(const BodyCall& call) {
  Builder& builder = call.builder;
  const bool isFlat = knownRank(operand(call, 0)) == 3;
  Val x = widened(operand(call, 0));
  if (isFlat) x = splitHeads(x, call.op.getInt("num_heads"));
  const auto cache = [&](std::size_t index) {
    const Val all = operand(call, index);
    const Val rows = has(call, 3) ? make("Gather", all, {operand(call, 3)}) : all;
    return unsqueeze(widened(rows), {isFlat ? 2 : 1});
  };
  const Val cos = cache(1), sin = cache(2);

  const std::int64_t given = call.op.getInt("rotary_embedding_dim");
  const Val width = given == 0 ? extent(x, 3) : builder.ints({given}), half = width / 2;
  const auto slice = [&](Val start, Val end, std::int64_t step) {
    return make("Slice", x, {start, end, builder.ints({3}), builder.ints({step})});
  };
  const bool interleaves = call.op.getInt("interleaved") != 0;
  const Val zero = builder.ints({0});
  const Val real = interleaves ? slice(zero, width, 2) : slice(zero, half, 1);
  const Val imaginary = interleaves ? slice(builder.ints({1}), width, 2) : slice(half, width, 1);
  const Val first = cos * real - sin * imaginary, second = sin * real + cos * imaginary;
  Val y =
      interleaves
          ? reshape(make("Concat", unsqueeze(first, {4}), {unsqueeze(second, {4})}, {{"axis", 4}}),
                    {extent(x, 0), extent(x, 1), extent(x, 2), width})
          : make("Concat", first, {second}, {{"axis", 3}});
  if (given != 0) y = make("Concat", y, {slice(width, extent(x, 3), 1)}, {{"axis", 3}});
  return {cast(isFlat ? joinHeads(y) : y, knownDType(operand(call, 0)))};
}

}  // namespace

void addAttention(Registry& registry) {
  registry.add({.name = "Attention",
                .traits = Trait::Broadcasts,
                .meta = attentionType,
                .body = attention,
                .usualRanks = {4}});
  registry.add({.name = "RotaryEmbedding", .meta = rotaryType, .body = rotary});
}

}  // namespace nom::repr::rows
