// The helpers for sequences. The gradient of a sequence is one vector, which holds those of its
// tensors end to end. So it is added, carried and returned as any tensor is.
#include "HelperTable.h"

namespace nom::autodiff {
namespace {

using namespace repr;

NodeRef lengthOf(Builder& e, NodeRef sequence) { return e.op("SequenceLength", {sequence}); }

/// The elements in the tensors before `position`, which may count from the end. An extent.
NodeRef elementsBefore(Builder& e, NodeRef sequence, NodeRef position) {
  const NodeRef given = e.reshape(e.cast(position, DType::Int64), e.ints({}));
  const NodeRef trips = ifLess(e, given, e.integer(0), e.add(given, lengthOf(e, sequence)), given);
  const auto addOne = [&](Builder& inner, NodeRef trip, const Nodes& sum) {
    return Nodes{inner.add(sum[0], inner.count(inner.op("SequenceAt", {sequence, trip})))};
  };
  return e.loop(trips, {e.ints({0})}, addOne, {Type(DType::Int64, {1})}).front();
}

/// The gradient of the tensor `like`, which starts at `start`.
NodeRef partAt(Builder& e, NodeRef gradient, NodeRef start, NodeRef like) {
  return e.reshape(e.slice(gradient, start, e.add(start, e.count(like)), {0}), e.shape(like));
}

NodeRef sequenceWith(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef before = elementsBefore(e, f.operands[0], f.operands[1]);
  const NodeRef after =
      e.sub(e.sub(elementsInSequence(e, f.operands[0]), before), e.count(gradient));
  const NodeRef zero = e.number(0, gradient);
  return e.concat(
      {e.op("Expand", {zero, before}), e.flat(gradient), e.op("Expand", {zero, after})});
}

NodeRef startOfInserted(Builder& e, NodeRef gradient, const Forward& f) {
  return f.has(2) ? elementsBefore(e, f.operands[0], f.operands[2])
                  : e.sub(e.count(gradient), e.count(f.operands[1]));
}

NodeRef sequenceBefore(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef start = startOfInserted(e, gradient, f);
  const NodeRef head = e.slice(gradient, e.ints({0}), start, {0});
  if (!f.has(2)) return head;
  return e.concat(
      {head, e.slice(gradient, e.add(start, e.count(f.operands[1])), e.count(gradient), {0})});
}

NodeRef unerase(Builder& e, NodeRef gradient, const Forward& f) {
  const NodeRef position = f.has(1) ? f.operands[1] : e.integer(-1),
                start = elementsBefore(e, f.operands[0], position);
  const NodeRef gap = e.op(
      "Expand", {e.number(0, gradient), e.count(e.op("SequenceAt", {f.operands[0], position}))});
  return e.concat({e.slice(gradient, e.ints({0}), start, {0}), gap,
                   e.slice(gradient, start, e.count(gradient), {0})});
}

Nodes sequenceParts(Builder& e, const BodyCall& call) {
  Nodes parts;
  NodeRef start = e.ints({0});
  for (const NodeRef each : Forward(call.operands[1], "SequenceConstruct").operands) {
    parts.push_back(partAt(e, call.operands[0], start, each));
    start = e.add(start, e.count(each));
  }
  return parts;
}

/// Joins what `make` gives for each tensor of a sequence. It gets the tensor and an extent, and
/// returns a piece and the next extent. `first` comes before all pieces, as there may be none.
NodeRef joinPieces(Builder& e, NodeRef sequence, NodeRef first, std::int64_t axis,
                   FunctionRef<std::pair<NodeRef, NodeRef>(Builder&, NodeRef, NodeRef)> make) {
  const auto step = [&](Builder& inner, NodeRef trip, const Nodes& state) {
    const auto [piece, next] = make(inner, inner.op("SequenceAt", {sequence, trip}), state[1]);
    return Nodes{inner.op("SequenceInsert", {state[0], piece}), next};
  };
  const NodeRef pieces = e.op("SequenceConstruct", {first});
  const Nodes last = e.loop(lengthOf(e, sequence), {pieces, e.ints({0})}, step,
                            {nn::getType(pieces), Type(DType::Int64, {1})});
  return e.op("ConcatFromSequence", {last.front()}, {{"axis", axis}});
}

NodeRef unsplit(Builder& e, NodeRef gradient, const Forward& f) {
  const std::int64_t axis = f.op->getInt("axis");
  const bool dropsAxis = !f.has(1) && f.op->getInt("keepdims") == 0;
  const NodeRef noPiece =
      e.op("ScatterElements", {e.shape(f.operands[0]), e.ints({axis}), e.ints({0})});
  return joinPieces(e, f.result, e.op("Expand", {e.number(0, gradient), noPiece}), axis,
                    [&](Builder& inner, NodeRef tensor, NodeRef start) {
                      const NodeRef part = partAt(inner, gradient, start, tensor);
                      return std::pair(dropsAxis ? inner.unsqueeze(part, {axis}) : part,
                                       inner.add(start, inner.count(tensor)));
                    });
}

NodeRef unjoin(Builder& e, NodeRef gradient, const Forward& f) {
  const std::int64_t axis = f.op->getInt("axis");
  const bool stacks = f.op->getInt("new_axis") != 0;
  return joinPieces(e, f.operands[0], e.op("Expand", {e.number(0, gradient), e.ints({0})}), 0,
                    [&](Builder& inner, NodeRef tensor, NodeRef start) {
                      const NodeRef end =
                          inner.add(start, stacks ? inner.ints({1}) : inner.extent(tensor, axis));
                      return std::pair(inner.flat(inner.slice(gradient, start, end, {axis})), end);
                    });
}

}  // namespace

NodeRef elementsInSequence(Builder& e, NodeRef sequence) {
  return elementsBefore(e, sequence, lengthOf(e, sequence));
}

NodeRef emptySequence(Builder& e, DType dtype) {
  return e.op("SequenceEmpty", {}, {{"dtype", static_cast<std::int64_t>(dtype)}});
}

NodeRef startOfSequence(Builder& e, NodeRef sequence, NodeRef length) {
  const auto append = [&](Builder& inner, NodeRef trip, const Nodes& start) {
    return Nodes{inner.op("SequenceInsert", {start[0], inner.op("SequenceAt", {sequence, trip})})};
  };
  return e.loop(length, {emptySequence(e, dtypeOf(sequence))}, append).front();
}

void addSequenceHelpers(HelperTable& table) {
  table.add("SequenceWith", "SequenceAt", sequenceWith);
  table.add("SequenceBefore", "SequenceInsert", sequenceBefore);
  table.add("SequenceInserted", "SequenceInsert",
            [](Builder& e, NodeRef gradient, const Forward& f) {
              return partAt(e, gradient, startOfInserted(e, gradient, f), f.operands[1]);
            });
  table.add("SequenceParts", {"gradient", "result"}, sequenceParts).maxResults = OpDef::kAnyNumber;
  table.add("Unerase", "SequenceErase", unerase);
  table.add("Unsplit", "SplitToSequence", unsplit);
  table.add("Unjoin", "ConcatFromSequence", unjoin);
}

}  // namespace nom::autodiff
