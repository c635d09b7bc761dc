// DequantizePacked: the block formats of GGUF files, each as the value of one element of a block.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "Kernels.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Quantization.h"

namespace nom::kernels {
namespace {

/// The bytes of one block. Offsets count from its start.
struct PackedBlock {
  template <typename T>
  float number(int offset) const {
    T value;
    std::memcpy(&value, bytes + offset, sizeof value);
    return static_cast<float>(value);
  }
  float half(int offset) const { return number<Float16>(offset); }
  /// Codes of so many bits lie in runs of `run` bytes. The lowest bits of a run's bytes come first,
  /// then the next bits of the same bytes, and so on, and then the next run.
  int code(int offset, int bits, int run, int index) const {
    const int planes = 8 / bits;
    return bytes[offset + index / (planes * run) * run + index % run] >>
               (index / run % planes * bits) &
           ((1 << bits) - 1);
  }
  int nibble(int offset, int index) const { return code(offset, 4, 16, index); }

  const std::uint8_t* bytes;
};

float times(float scale, int code) { return scale * static_cast<float>(code); }

constexpr std::array kNonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the values of a float4.
constexpr std::array kDoubledFloat4{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// Q4_K and Q5_K have a scale and an offset of six bits for each 32 elements, in twelve bytes.
float withSixBitScales(PackedBlock b, int index, int code) {
  const int part = index / 32;
  const auto six = [&](int which) {
    const std::uint8_t* own = b.bytes + 4 + 4 * which;
    return part < 4 ? own[part] & 63
                    : (b.bytes[8 + part] >> (4 * which) & 15) | (own[part - 4] >> 6) << 4;
  };
  return times(times(b.half(0), six(0)), code) - times(b.half(2), six(1));
}

/// A byte is a fraction in [0, 1), whose digits in base 3 are the codes.
float ternary(PackedBlock b, int index) {
  constexpr std::array kPowers{1, 3, 9, 27, 81};
  const auto [first, offset, run] = index < 160   ? std::array{0, 0, 32}
                                    : index < 240 ? std::array{160, 32, 16}
                                                  : std::array{240, 48, 4};
  const int rest = b.bytes[offset + (index - first) % run] * kPowers[(index - first) / run] % 256;
  return times(b.half(52), rest * 3 / 256 - 1);
}

/// Each 16 elements have a scale that is a float8 without a sign, and whose NaN means 0.
float scaledFloat4(PackedBlock b, int index) {
  const int scale = b.bytes[index / 16], exponent = scale >> 3 & 15, fraction = scale & 7;
  const float size = std::ldexp(static_cast<float>(exponent == 0 ? fraction : 8 + fraction),
                                std::max(exponent, 1) - 11);
  return times(scale == 127 ? 0 : size, kDoubledFloat4[b.code(4, 4, 8, index)]);
}

using ElementOfBlock = float (*)(PackedBlock, int index);

const std::map<std::string_view, ElementOfBlock>& blockDecoders() {
  using B = PackedBlock;
  static const std::map<std::string_view, ElementOfBlock> kDecoders{
      {"gguf:q1_0", [](B b, int i) { return times(b.half(0), b.code(2, 1, 1, i) * 2 - 1); }},
      {"gguf:q2_0", [](B b, int i) { return times(b.half(0), b.code(2, 2, 1, i) - 1); }},
      {"gguf:q4_0", [](B b, int i) { return times(b.half(0), b.nibble(2, i) - 8); }},
      {"gguf:q4_1", [](B b, int i) { return times(b.half(0), b.nibble(4, i)) + b.half(2); }},
      {"gguf:q5_0",
       [](B b, int i) { return times(b.half(0), b.nibble(6, i) + 16 * b.code(2, 1, 1, i) - 16); }},
      {"gguf:q5_1",
       [](B b, int i) {
         return times(b.half(0), b.nibble(8, i) + 16 * b.code(4, 1, 1, i)) + b.half(2);
       }},
      {"gguf:q8_0", [](B b, int i) { return b.half(0) * b.number<std::int8_t>(2 + i); }},
      {"gguf:q8_1", [](B b, int i) { return b.half(0) * b.number<std::int8_t>(4 + i); }},
      {"gguf:q2_k",
       [](B b, int i) {
         return times(times(b.half(80), b.bytes[i / 16] & 15), b.code(16, 2, 32, i)) -
                times(b.half(82), b.bytes[i / 16] >> 4);
       }},
      {"gguf:q3_k",
       [](B b, int i) {
         const int scale = b.code(96, 4, 8, i / 16) + 16 * b.code(104, 2, 4, i / 16) - 32;
         return times(times(b.half(108), scale),
                      b.code(32, 2, 32, i) + 4 * b.code(0, 1, 32, i) - 4);
       }},
      {"gguf:q4_k", [](B b, int i) { return withSixBitScales(b, i, b.code(16, 4, 32, i)); }},
      {"gguf:q5_k",
       [](B b, int i) {
         return withSixBitScales(b, i, b.code(48, 4, 32, i) + 16 * b.code(16, 1, 32, i));
       }},
      {"gguf:q6_k",
       [](B b, int i) {
         return times(b.half(208) * b.number<std::int8_t>(192 + i / 16),
                      b.code(0, 4, 64, i) + 16 * b.code(128, 2, 32, i) - 32);
       }},
      {"gguf:q8_k", [](B b, int i) { return b.number<float>(0) * b.number<std::int8_t>(4 + i); }},
      {"gguf:tq1_0", ternary},
      {"gguf:tq2_0", [](B b, int i) { return times(b.half(64), b.code(0, 2, 32, i) - 1); }},
      {"gguf:mxfp4",
       [](B b, int i) {
         return times(std::ldexp(1.0F, b.bytes[0] - 128), kDoubledFloat4[b.nibble(1, i)]);
       }},
      {"gguf:nvfp4", scaledFloat4},
      {"gguf:iq4_nl",
       [](B b, int i) { return times(b.half(0), kNonLinearLevels[b.nibble(2, i)]); }},
      {"gguf:iq4_xs",
       [](B b, int i) {
         const int scale = b.code(4, 4, 1, i / 32) + 16 * b.code(2, 2, 1, i / 32) - 32;
         return times(times(b.half(0), scale), kNonLinearLevels[b.nibble(8, i)]);
       }},
  };
  return kDecoders;
}

void decodeBlocks(KernelCall& call) {
  const Shape shape = call.resultShape();
  const repr::BlockFormat& format = repr::blockFormatOf(call.op);
  const auto decoder = blockDecoders().find(format.name);
  if (decoder == blockDecoders().end())
    fail("nomnigraph lacks the code book of the format '{}'", format.name);
  TensorData floats = call.context.allocate(DType::Float32, shape);
  const std::uint8_t* bytes = call.input(0).values<std::uint8_t>().data();
  call.parallelFor(floats.size() / format.elements, 1 << 10,
                   [&](std::int64_t begin, std::int64_t end) {
                     float* to = floats.mutableValues<float>().data() + begin * format.elements;
                     for (std::int64_t block = begin; block < end; ++block) {
                       for (int index = 0; index < format.elements; ++index)
                         *to++ = decoder->second({bytes + block * format.bytes}, index);
                     }
                   });
  call.results[0].tensor = castTo(floats, call.resultType().dtype(), call.context);
}

}  // namespace

void addBlockFormats(KernelTable& table) { table["DequantizePacked"] = decodeBlocks; }

}  // namespace nom::kernels
