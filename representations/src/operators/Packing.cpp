// Operators on the bits of a tensor.
#include <algorithm>
#include <array>
#include <bit>

#include "Bodies.h"
#include "nomnigraph/Internal/Quantization.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {

Packing::Packing(const NeuralNetOperator& op) {
  const bool hasBits = op.hasAttribute("bits");
  if (op.hasAttribute("radix") == hasBits || op.hasAttribute("group_size") == hasBits)
    fail("it takes either bits, or both radix and group_size");
  if (hasBits && (op.getInt("bits") < 1 || op.getInt("bits") > 8))
    fail("its bits must be 1 to 8, but are {}", op.getInt("bits"));
  radix = hasBits ? std::int64_t{1} << op.getInt("bits") : op.getInt("radix");
  if (radix < 2 || radix > 256) fail("its radix must be 2 to 256, but is {}", radix);
  if (!hasBits) group = rows::boundedInt(op, "group_size");
  for (std::int64_t digit = 0; digit < group; ++digit) {
    if (__builtin_mul_overflow(limit, radix, &limit))
      fail("{} digits of the radix {} take more than 63 bits", group, radix);
  }
  width = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(limit - 1)));
}

Dim Packing::wordsFor(const Dim& codes, DType word) const {
  if (word == DType::Unknown) return {};
  if (word != DType::UInt8 && word != DType::UInt32) fail("its words cannot be {}", toString(word));
  const auto bits = static_cast<std::int64_t>(bitsOf(word));
  return floorDiv(floorDiv(codes + (group - 1), group) * width + (bits - 1), bits);
}

const BlockFormat& blockFormatOf(const NeuralNetOperator& op) {
  static constexpr auto kFormats = std::to_array<BlockFormat>({
      {"gguf:q1_0", 128, 18},  {"gguf:q2_0", 64, 18},     {"gguf:q4_0", 32, 18},
      {"gguf:q4_1", 32, 20},   {"gguf:q5_0", 32, 22},     {"gguf:q5_1", 32, 24},
      {"gguf:q8_0", 32, 34},   {"gguf:q8_1", 32, 36},     {"gguf:q2_k", 256, 84},
      {"gguf:q3_k", 256, 110}, {"gguf:q4_k", 256, 144},   {"gguf:q5_k", 256, 176},
      {"gguf:q6_k", 256, 210}, {"gguf:q8_k", 256, 292},   {"gguf:tq1_0", 256, 54},
      {"gguf:tq2_0", 256, 66}, {"gguf:mxfp4", 32, 17},    {"gguf:nvfp4", 64, 36},
      {"gguf:iq4_nl", 32, 18}, {"gguf:iq4_xs", 256, 136}, {"gguf:iq1_s", 256, 50},
      {"gguf:iq1_m", 256, 56}, {"gguf:iq2_xxs", 256, 66}, {"gguf:iq2_xs", 256, 74},
      {"gguf:iq2_s", 256, 82}, {"gguf:iq3_xxs", 256, 98}, {"gguf:iq3_s", 256, 110},
  });
  const std::string& name = op.getString("format");
  const auto* const found = std::ranges::find(kFormats, name, &BlockFormat::name);
  if (found == kFormats.end()) fail("there is no format '{}'", printable(name));
  return *found;
}

namespace rows {
namespace {

Type packedType(const MetaCall& call) {
  const Packing packing(call.op);
  const DType word = dtypeAttribute(call.op, "output_type");
  if (!call.type(0).hasRank()) return Type(word);
  Dims dims = call.type(0).dims();
  Dim& along = dims[wrapAxis(call.op.getInt("axis"), dims.size())];
  along = packing.wordsFor(along, word);
  return {word, std::move(dims)};
}

Type unpackedType(const MetaCall& call) {
  const Packing packing(call.op);
  const Dim count = sizeIn(call, 1);
  if (!call.type(0).hasRank()) return Type(DType::UInt8);
  Dims dims = call.type(0).dims();
  Dim& along = dims[wrapAxis(call.op.getInt("axis"), dims.size())];
  along = packing.wordsFor(count, call.type(0).dtype());
  requireDims(call, 0, dims);
  along = count;
  return {DType::UInt8, std::move(dims)};
}

Type blocksDecodedType(const MetaCall& call) {
  const BlockFormat& format = blockFormatOf(call.op);
  const Ints& shape = call.op.getInts("shape");
  const std::int64_t count = elementCount(shape);
  if (shape.empty() || shape.back() % format.elements != 0)
    fail("the rows of {} are no whole blocks of {} elements", nom::toString(shape),
         format.elements);
  requireDims(call, 0, {count / format.elements * format.bytes});
  const DType dtype = dtypeAttribute(call.op, "output_dtype");
  if (!isFloating(dtype)) fail("its output_dtype cannot be {}", toString(dtype));
  return {dtype, {shape.begin(), shape.end()}};
}

Type bitCastType(const MetaCall& call) {
  const DType from = call.type(0).dtype(), to = dtypeAttribute(call.op, "to");
  if (from != DType::Unknown && (bitsOf(from) != bitsOf(to) || bitsOf(to) == 0))
    fail("the bits of {} make no {}", toString(from), toString(to));
  return call.type(0).withDType(to);
}

}  // namespace

void addPacking(Registry& registry) {
  registry.add({.name = "Pack", .attributes = {{"output_type", Kind::DType}}, .meta = packedType});
  registry.add({.name = "Unpack", .operands = {In("count").as(Kind::Int)}, .meta = unpackedType});
  registry.add({.name = "DequantizePacked",
                .attributes = {{"output_dtype", Kind::DType}},
                .traits = Trait::Dequantizes,
                .meta = blocksDecodedType});
  registry.add({.name = "BitCast", .operands = {In("input").free()}, .meta = bitCastType});
}

}  // namespace rows
}  // namespace nom::repr
