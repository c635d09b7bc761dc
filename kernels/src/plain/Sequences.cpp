// Lists of tensors.
#include <algorithm>

#include "Kernels.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

/// `fresh` are the items that did not come from a sequence.
void give(KernelCall& call, Sequence sequence, std::span<const TensorData> fresh = {}) {
  const DType dtype = call.resultType().dtype();
  for (const TensorData& each : fresh) {
    if (each.dtype() != dtype)
      fail("a sequence of {} cannot hold {}", toString(dtype), toString(each));
  }
  call.results[0] = {.sequence = std::make_shared<Sequence>(std::move(sequence)),
                     .elementType = dtype};
}

/// The first operand, to be changed. A loop that adds to its sequence must not copy it in each
/// trip.
Sequence taken(KernelCall& call) {
  const Sequence& sequence = call.sequence(0);
  if (!call.usesUpSequence || call.inputs[0]->sequence.use_count() > 1) return sequence;
  return std::move(const_cast<Sequence&>(sequence));
}

void construct(KernelCall& call) {
  Sequence sequence;
  for (std::size_t index = 0; index < call.inputs.size(); ++index)
    sequence.push_back(call.input(index));
  give(call, sequence, sequence);
}

void insert(KernelCall& call) {
  Sequence sequence = taken(call);
  const std::int64_t size = std::ssize(sequence),
                     position = call.has(2) ? call.input(2).intAt(0) : size;
  sequence.insert(sequence.begin() + (position == size ? size : wrapIndex(position, size)),
                  call.input(1));
  give(call, std::move(sequence), {&call.input(1), 1});
}

void erase(KernelCall& call) {
  Sequence sequence = taken(call);
  sequence.erase(sequence.begin() +
                 wrapIndex(call.has(1) ? call.input(1).intAt(0) : -1, std::ssize(sequence)));
  give(call, std::move(sequence));
}

void at(KernelCall& call) {
  const Sequence& sequence = call.sequence(0);
  call.results[0].tensor =
      sequence[static_cast<std::size_t>(wrapIndex(call.input(1).intAt(0), std::ssize(sequence)))];
}

void splitToSequence(KernelCall& call) {
  const TensorData& data = call.input(0);
  const std::size_t axis = repr::wrapAxis(call.op.getInt("axis"), data.rank());
  Sequence parts;
  std::int64_t start = 0;
  for (const std::int64_t size :
       repr::sequenceParts(data.shape()[axis], call.has(1) ? &call.input(1) : nullptr)) {
    TensorData& part = parts.emplace_back(sliceOf(data, axis, start, size, call.context));
    start += size;
    if (call.has(1) || call.op.getInt("keepdims") != 0) continue;
    Shape shape = part.shape();
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    part = part.reshaped(std::move(shape));
  }
  give(call, std::move(parts));
}

void concatFromSequence(KernelCall& call) {
  const auto join = call.op.getInt("new_axis") != 0 ? stack : concatenate;
  call.results[0].tensor = join(call.sequence(0), call.op.getInt("axis"), call.context);
}

}  // namespace

void addSequences(KernelTable& table) {
  table["SequenceEmpty"] = table["SequenceConstruct"] = construct;
  table["SequenceInsert"] = insert;
  table["SequenceErase"] = erase;
  table["SequenceAt"] = at;
  table["SequenceLength"] = [](KernelCall& call) {
    call.results[0].tensor = TensorData::integerScalar(DType::Int64, std::ssize(call.sequence(0)));
  };
  table["SplitToSequence"] = splitToSequence;
  table["ConcatFromSequence"] = concatFromSequence;
}

}  // namespace nom::kernels
