#include "Stacks.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Scan.h"
#include "plain/Lanes.h"

namespace nom::kernels {
namespace {

using namespace repr;

/// One position of an axis, without that axis.
TensorData itemOf(const TensorData& tensor, std::int64_t axis, std::int64_t index,
                  const Context& context) {
  const std::size_t along = wrapAxis(axis, tensor.rank());
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(along));
  return sliceOf(tensor, along, index, 1, context).reshaped(std::move(shape));
}

/// Scans the first `length` positions. The stacks are filled up with zeros to `longest`.
Sequence scanOnce(const KernelCall& call, const ScanLayout& layout, Sequence operands,
                  std::int64_t length, std::int64_t longest, BlockCall body) {
  std::vector<Sequence> stacks(layout.outputs.size());
  for (std::int64_t step = 0; step < length; ++step) {
    std::vector<RunValue> values;
    for (std::size_t index = 0; index < layout.states; ++index) values.push_back({operands[index]});
    for (const auto [axis, isReversed] : layout.inputs)
      values.push_back({itemOf(operands[values.size()], axis, isReversed ? length - 1 - step : step,
                               call.context)});
    values = body(std::move(values));
    for (std::size_t index = 0; index < values.size(); ++index) {
      const TensorData& next = values[index].fetch(call.context);
      if (!next) fail("its body must give tensors");
      if (index >= layout.states) {
        stacks[index - layout.states].push_back(next);
      } else if (const TensorData before = std::exchange(operands[index], next);
                 before.shape() != next.shape() || before.dtype() != next.dtype()) {
        fail("its body turns a state {} into {}", toString(before), toString(next));
      }
    }
  }
  operands.resize(layout.states);
  for (std::size_t index = 0; const auto [axis, isReversed] : layout.outputs) {
    Sequence& parts = stacks[index++];
    if (isReversed) std::ranges::reverse(parts);
    if (parts.empty()) {
      const TensorData none = emptyStack(
          nn::getInput(call.op.getBlockNamed("body").terminator(), operands.size()), axis);
      operands.push_back(broadcastTo(TensorData::integerScalar(none.dtype(), 0),
                                     withSize(none.shape(), wrapAxis(axis, none.rank()), longest),
                                     call.context));
      continue;
    }
    if (length < longest)
      parts.resize(static_cast<std::size_t>(longest),
                   broadcastTo(TensorData::integerScalar(parts[0].dtype(), 0), parts[0].shape(),
                               call.context));
    operands.push_back(stack(parts, axis, call.context));
  }
  return operands;
}

}  // namespace

void runScan(KernelCall& call, BlockCall body) {
  call.resultType();
  const ScanLayout layout(call.op, call.inputs.size());
  Sequence operands;
  for (std::size_t index = layout.isBatched ? 1 : 0; index < call.inputs.size(); ++index)
    operands.push_back(call.input(index));
  const Shape scanned = operands[layout.states].shape();
  if (!layout.isBatched) {
    const std::int64_t length = scanned[wrapAxis(layout.inputs[0].axis, scanned.size())];
    for (std::size_t index = 0;
         TensorData & result : scanOnce(call, layout, operands, length, length, body))
      call.results[index++].tensor = std::move(result);
    return;
  }
  std::vector<Sequence> items(call.results.size());
  for (std::int64_t item = 0; item < scanned[0]; ++item) {
    Sequence own;
    for (const TensorData& whole : operands) own.push_back(itemOf(whole, 0, item, call.context));
    const std::int64_t length = call.has(0) ? call.input(0).intAt(item) : scanned[1];
    for (std::size_t index = 0;
         TensorData & result : scanOnce(call, layout, own, length, scanned[1], body))
      items[index++].push_back(std::move(result));
  }
  for (std::size_t index = 0; index < items.size(); ++index)
    call.results[index].tensor =
        items[index].empty() ? call.allocateResult(index) : stack(items[index], 0, call.context);
}

void runSequenceMap(KernelCall& call, BlockCall body) {
  call.resultType();
  const std::size_t length = call.sequence(0).size();
  for (const RunValue* input : call.inputs) {
    if (input->sequence && input->sequence->size() != length)
      fail("its sequences have the lengths {} and {}", length, input->sequence->size());
  }
  std::vector<Sequence> mapped(call.results.size());
  for (std::size_t item = 0; item < length; ++item) {
    std::vector<RunValue> values;
    for (const RunValue* input : call.inputs)
      values.push_back({input->sequence ? (*input->sequence)[item] : input->tensor});
    for (std::size_t index = 0; RunValue & result : body(std::move(values))) {
      if (!result.fetch(call.context)) fail("its body must give tensors");
      mapped[index++].push_back(result.tensor);
    }
  }
  for (std::size_t index = 0; index < mapped.size(); ++index) {
    const DType dtype = length > 0 ? mapped[index][0].dtype() : call.resultType(index).dtype();
    call.results[index] = {.sequence = std::make_shared<Sequence>(std::move(mapped[index])),
                           .elementType = dtype};
  }
}

TensorData emptyStack(NodeRef result, std::int64_t axis) {
  Type each = nn::getType(result);
  const Type& stated = nn::get<Tensor>(result)->getPreserved().statedType;
  if (stated.hasRank() && !each.hasRank()) {
    each = stated;
  } else if (stated.hasRank() && stated.rank() == each.rank()) {
    Dims dims = each.dims();
    for (std::size_t at = 0; at < dims.size(); ++at) {
      if (!dims[at].isConstant()) dims[at] = stated.dims()[at];
    }
    each = {each.dtype(), std::move(dims)};
  }
  if (each.dtype() == DType::Unknown)
    fail("it ran no iteration, and the type of a result is unknown");
  Shape shape;
  for (const Dim& dim : each.hasRank() ? each.dims() : Dims())
    shape.push_back(dim.constant().value_or(0));
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, shape.size() + 1)), 0);
  return TensorData::allocate(each.dtype(), std::move(shape));
}

}  // namespace nom::kernels
