// Operators with blocks, and sequences.
#include "Rows.h"

namespace nom::repr::rows {
namespace {

const Type& blockResult(const MetaCall& call, const char* name, std::size_t index) {
  const NodeRef result = nn::getInput(call.op.getBlockNamed(name).terminator(), index);
  if (!result) fail("its {} has too few results", name);
  return nn::getType(result);
}

Type ifResult(const MetaCall& call) {
  return eitherOf(blockResult(call, "then_branch", call.result),
                  blockResult(call, "else_branch", call.result));
}

Type loopResult(const MetaCall& call) {
  const Type& last = blockResult(call, "body", call.result + 1);
  if (call.result + 2 < call.operands.size()) return eitherOf(call.type(call.result + 2), last);
  // Of a loop that never ran, ONNX leaves open what shape the empty stack has.
  return Type(last.dtype());
}

/// `type` with an axis of unknown size put in (1), taken out (-1), or in the place of one (0).
Type withAxis(const Type& type, std::int64_t axis, int change) {
  if (!type.hasRank()) return Type(type.dtype());
  Dims dims = type.dims();
  auto at = dims.begin() +
            static_cast<std::ptrdiff_t>(wrapAxis(axis, dims.size() + (change > 0 ? 1 : 0)));
  if (change <= 0) at = dims.erase(at);
  if (change >= 0) dims.insert(at, Dim());
  return {type.dtype(), std::move(dims)};
}

Type sequenceOfOperands(const MetaCall& call) {
  Type sequence = Type::sequenceOf(call.type(0));
  for (const Operand& each : call.operands)
    sequence = eitherOf(sequence, Type::sequenceOf(*each.type));
  return sequence;
}

void addSequences(Registry& registry) {
  const auto add = [&](const char* name, Type (*meta)(const MetaCall&), OpDef def = {}) {
    def.name = name;
    def.traits = Trait::Exact;
    def.meta = meta;
    registry.add(std::move(def));
  };
  const OpDef atPosition{.operands = {In("position").as(Kind::Int)}};
  add("SequenceEmpty",
      [](const MetaCall& call) { return Type::emptySequence(dtypeAttribute(call.op, "dtype")); },
      {.attributes = {{"dtype", Kind::DType, std::int64_t{1}}}});
  add("SequenceConstruct", sequenceOfOperands);
  add(
      "SequenceInsert",
      [](const MetaCall& call) {
        const Type grown = eitherOf(call.type(0), Type::sequenceOf(call.type(1)));
        return grown.kind() == Type::Kind::Sequence ? grown
                                                    : Type::sequenceOf(call.type(1).dtype());
      },
      atPosition);
  add("SequenceErase", [](const MetaCall& call) { return call.type(0); }, atPosition);
  add("SequenceAt", [](const MetaCall& call) { return call.type(0).item(); }, atPosition);
  add("SequenceLength", [](const MetaCall&) { return Type(DType::Int64, {}); });
  add("SplitToSequence", [](const MetaCall& call) {
    const bool dropsAxis = !call.has(1) && call.op.getInt("keepdims") == 0;
    return Type::sequenceOf(withAxis(call.type(0), call.op.getInt("axis"), dropsAxis ? -1 : 0));
  });
  add("ConcatFromSequence",
      [](const MetaCall& call) {
        return withAxis(call.type(0).item(), call.op.getInt("axis"),
                        call.op.getInt("new_axis") != 0 ? 1 : 0);
      },
      {.attributes = {{"axis", Kind::Int}}});
}

}  // namespace

void addControl(Registry& registry) {
  addSequences(registry);
  registry.add({.name = "If",
                .blocks = {"then_branch", "else_branch"},
                .traits = Trait::Structural | Trait::Branches,
                .meta = ifResult});
  registry.add({.name = "Loop",
                .blocks = {"body"},
                .traits = Trait::Structural | Trait::Loops,
                .meta = loopResult});
  const OperandDef anyValues = unknownOperator("")->operands.front();
  // Holds on to the values that a file's notes speak of, which are written under `names`. The
  // inputs in `unlisted` are written as initializers alone. Its result means nothing.
  registry.add({.name = "prim::Named",
                .operands = {anyValues},
                .attributes = {{.name = "names", .required = true}, {"unlisted"}},
                .traits = Trait::Structural | Trait::Effectful | Trait::Internal,
                .meta = [](const MetaCall&) { return Type(DType::Bool, {}); },
                .body =
                    [](const BodyCall& call) {
                      return Results{call.builder.constant(TensorData::scalar(DType::Bool, 1))};
                    }});
  // Its block has a parameter for each operand, and runs as one kernel. The last `row_axes` axes
  // make a row: reductions run over them, and some results have one element for each row.
  registry.add(
      {.name = "prim::FusionGroup",
       .operands = {anyValues},
       .attributes = {{"row_axes", Kind::Int, std::int64_t{0}}},
       .blocks = {"subgraph"},
       .maxResults = OpDef::kAnyNumber,
       .traits = Trait::Structural | Trait::Isolated | Trait::Internal,
       .meta = [](const MetaCall& call) { return blockResult(call, "subgraph", call.result); }});
}

}  // namespace nom::repr::rows
