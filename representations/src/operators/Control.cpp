// Operators with blocks, and sequences.
#include "Rows.h"

namespace nom::repr::rows {
namespace {

const Type& blockResult(const MetaCall& call, const char* name, std::size_t index) {
  const NodeRef result = nn::getInput(call.op.getBlockNamed(name).terminator(), index);
  if (!result) fail("its {} has too few results", name);
  return nn::getType(result);
}

/// What holds of a value that may come from either of two places.
Type eitherOf(const Type& a, const Type& b) {
  if (a.kind() != b.kind() || a.kind() == Type::Kind::Unknown) return {};
  const DType dtype = a.dtype() == DType::Unknown ? b.dtype() : a.dtype();
  if (a.kind() == Type::Kind::Sequence) return Type::sequenceOf(dtype);
  if (!a.hasRank() || !b.hasRank() || a.rank() != b.rank()) return Type(dtype);
  Dims dims = a.dims();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b.dims()[axis]) dims[axis] = Dim();
  }
  return {dtype, std::move(dims)};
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

Type sequenceLikeFirst(const MetaCall& call) { return Type::sequenceOf(call.type(0).dtype()); }

void addSequences(Table& table) {
  const auto add = [&](OpDef def) {
    def.since = 11;
    table.push_back(std::move(def));
  };
  const In sequence = In("input_sequence").free();
  const In position = In("position").index().as(Kind::Int);
  add({.name = "SequenceEmpty",
       .attributes = {{"dtype", Kind::DType, std::int64_t{1}}},
       .meta = [](const MetaCall& call) {
         return Type::sequenceOf(dtypeAttribute(call.op, "dtype"));
       }});
  add({.name = "SequenceConstruct",
       .operands = {In("inputs").variadic()},
       .meta = sequenceLikeFirst});
  add({.name = "SequenceInsert",
       .operands = {sequence, "tensor", position.optional()},
       .meta = sequenceLikeFirst});
  add({.name = "SequenceAt", .operands = {sequence, position}, .meta = dtypeOfFirst});
  add({.name = "SequenceLength", .operands = {sequence}, .meta = [](const MetaCall&) {
         return Type(DType::Int64, {});
       }});
  add({.name = "SplitToSequence",
       .operands = {"input", In("split").index().optional()},
       .attributes = {axisAttr(0), intAttr("keepdims", 1)},
       .meta = sequenceLikeFirst});
  add({.name = "ConcatFromSequence",
       .operands = {sequence},
       .attributes = {requiredAttr("axis", Kind::Int), intAttr("new_axis", 0)},
       .meta = dtypeOfFirst});
  markExact(table, {"ConcatFromSequence", "SequenceAt", "SequenceConstruct", "SequenceEmpty",
                    "SequenceInsert", "SequenceLength", "SplitToSequence"});
}

}  // namespace

void addControl(Table& table) {
  addSequences(table);
  table.push_back({.name = "If",
                   .operands = {In("cond").condition()},
                   .blocks = {"then_branch", "else_branch"},
                   .maxResults = OpDef::kAnyNumber,
                   .traits = Trait::Structural,
                   .meta = ifResult});
  table.push_back({.name = "Loop",
                   .operands = {In("M").index().optional(), In("cond").condition().optional(),
                                In("v_initial").variadic().free()},
                   .blocks = {"body"},
                   .maxResults = OpDef::kAnyNumber,
                   .traits = Trait::Structural,
                   .meta = loopResult});
  // Holds on to the values that a file's notes speak of, which are written under `names`. The
  // inputs in `unlisted` are written as initializers alone. Its result means nothing.
  table.push_back(
      {.name = "prim::Named",
       .since = 1,
       .until = INT32_MAX,
       .operands = {In("values").variadic().free()},
       .attributes = {requiredAttr("names", Kind::Any), optionalAttr("unlisted", Kind::Any)},
       .traits = Trait::Structural | Trait::Effectful,
       .meta = [](const MetaCall&) { return Type(DType::Bool, {}); },
       .body =
           [](const BodyCall& call) {
             return Results{call.builder.constant(TensorData::scalar(DType::Bool, 1))};
           }});
  // Its block has a parameter for each operand, and runs as one kernel. The last `row_axes` axes
  // make a row: reductions run over them, and some results have one element for each row.
  table.push_back(
      {.name = "prim::FusionGroup",
       .operands = {In("inputs").variadic().free()},
       .attributes = {intAttr("row_axes", 0)},
       .blocks = {"subgraph"},
       .maxResults = OpDef::kAnyNumber,
       .traits = Trait::Structural | Trait::Isolated,
       .meta = [](const MetaCall& call) { return blockResult(call, "subgraph", call.result); }});
}

}  // namespace nom::repr::rows
