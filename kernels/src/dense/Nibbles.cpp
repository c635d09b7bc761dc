// MatMulNBits with weights of 4 bits, which stay so in memory.
#include <algorithm>

#include "Multiply.h"
#include "Steps.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

enum NibbleOperand : std::uint8_t { kCodes = 1, kScales, kZeros, kGroups, kBias };

const TensorData* constantAt(repr::NodeRef op, std::size_t index) {
  const repr::NodeRef operand = repr::nn::getInput(op, index);
  return operand ? repr::nn::getConstant(operand) : nullptr;
}

int nibbleAt(const std::byte* bytes, std::int64_t index) {
  return std::to_integer<int>(bytes[index / 2] >> (index % 2 * 4)) & 15;
}

}  // namespace

bool hasNibbleStep(repr::NodeRef op) {
  using namespace repr;
  if (nn::getDef(op).shortName() != "MatMulNBits" || nn::getDef(op).isFunction()) return false;
  const auto isGiven = [&](std::size_t index) {
    return nn::getInput(op, index) && !nn::isAbsent(nn::getInput(op, index));
  };
  // A result with a rank says that the meta function has accepted the sizes.
  return nn::get<NeuralNetOperator>(op)->getInt("bits") == 4 &&
         nn::getType(nn::getOutput(op)).hasRank() && constantAt(op, kCodes) &&
         constantAt(op, kScales) && constantAt(op, kScales)->dtype() != DType::Float64 &&
         !isGiven(kGroups) && (!isGiven(kZeros) || constantAt(op, kZeros));
}

Backend::Step dense::nibbleProductStep(repr::NodeRef op) {
  const Loops& loops = bestLoops();
  const repr::NeuralNetOperator& data = *repr::nn::get<repr::NeuralNetOperator>(op);
  const Index depth = data.getInt("K"), columns = data.getInt("N"),
              each = data.getInt("block_size");
  const Index width = loops.panelWidth(), panels = ceilDiv(columns, width),
              count = ceilDiv(depth, each);
  const TensorData &codes = *constantAt(op, kCodes), &scales = *constantAt(op, kScales),
                   *zeros = constantAt(op, kZeros);
  TensorData packed = TensorData::allocate(DType::UInt8, {1, panels, depth, loops.lanes});
  TensorData blocks = TensorData::allocate(DType::Float32, {panels, count, 2, width});
  const std::span<std::uint8_t> bytes = packed.mutableValues<std::uint8_t>();
  std::ranges::fill(bytes, 0);
  std::ranges::fill(blocks.mutableValues<float>(), 0);
  for (Index column = 0; column < columns; ++column) {
    const Index panel = column / width, within = column % width, shift = within / loops.lanes * 4;
    std::uint8_t* to = bytes.data() + panel * depth * loops.lanes + within % loops.lanes;
    const std::byte* from = codes.bytes().data() + column * count * each / 2;
    for (Index k = 0; k < depth; ++k, to += loops.lanes)
      *to |= static_cast<std::uint8_t>(nibbleAt(from, k) << shift);
    for (Index block = 0; block < count; ++block) {
      float* own = mutableFloatsOf(blocks) + (panel * count + block) * 2 * width + within;
      own[0] = static_cast<float>(
          !zeros ? 8
          : zeros->dtype() == DType::UInt8
              ? nibbleAt(zeros->bytes().data() + column * ceilDiv(count, 2), block)
              : zeros->doubleAt(column * count + block));
      own[width] = static_cast<float>(scales.doubleAt(column * count + block));
    }
  }
  return [=, &loops](KernelCall& call) {
    TensorData result = call.context.allocate(DType::Float32, call.resultShape());
    const TensorData a = converted(call.input(0), DType::Float32, call.context);
    const TensorData bias =
        call.has(kBias) ? converted(call.input(kBias), DType::Float32, call.context) : TensorData();
    Product product{.a = floatsOf(a),
                    .b = &packed,
                    .blocks = &blocks,
                    .blockDepth = each,
                    .c = mutableFloatsOf(result),
                    .row = {{0, depth}},
                    .columns = columns,
                    .finish = {.bias = bias ? floatsOf(bias) : nullptr}};
    product.rows.add(a.size() / depth, {.a = depth, .c = columns});
    multiply(loops, product, call.context);
    call.results[0].tensor = converted(result, call.input(0).dtype(), call.context);
    return true;
  };
}

}  // namespace nom::kernels
