#include "nomnigraph/Internal/Narrow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace nom {
namespace {

/// A float with a sign. Its codes grow with its size, up to `largest`.
struct SmallFloat {
  int fractionBits = 0, bias = 0;
  unsigned largest = 0;
  /// 0 where there is none. A type whose NaN is the code of -0 has no -0.
  unsigned nan = 0, infinity = 0;
};

SmallFloat layoutOf(DType dtype) {
  switch (dtype) {
    case DType::Float8E4M3FN: return {3, 7, 0x7e, 0x7f};
    case DType::Float8E4M3FNUZ: return {3, 8, 0x7f, 0x80};
    case DType::Float8E5M2: return {2, 15, 0x7b, 0x7e, 0x7c};
    case DType::Float8E5M2FNUZ: return {2, 16, 0x7f, 0x80};
    case DType::Float6E2M3: return {3, 1, 0x1f};
    case DType::Float6E3M2: return {2, 3, 0x1f};
    default: return {1, 1, 0x7};
  }
}

constexpr int kScaleBias = 127;
constexpr unsigned kScaleNan = 0xff;

bool isSignedNarrow(DType dtype) { return dtype == DType::Int4 || dtype == DType::Int2; }

float valueOfCode(DType dtype, unsigned code) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const unsigned sign = 1U << (bitsOf(dtype) - 1), size = code & (sign - 1);
  if (isNarrowInteger(dtype))
    return static_cast<float>(code) -
           (isSignedNarrow(dtype) && code >= sign ? 2 * static_cast<float>(sign) : 0);
  if (dtype == DType::Float8E8M0)
    return code == kScaleNan ? kNan : std::ldexp(1.0F, static_cast<int>(code) - kScaleBias);
  const SmallFloat layout = layoutOf(dtype);
  if (code == sign && layout.nan == sign) return kNan;
  // Subnormal numbers have the spacing of the least normal ones.
  const int exponent = std::max(static_cast<int>(size >> layout.fractionBits), 1);
  float value = std::ldexp(static_cast<float>(size - ((exponent - 1U) << layout.fractionBits)),
                           exponent - layout.bias - layout.fractionBits);
  if (size > layout.largest)
    value = size == layout.infinity ? std::numeric_limits<float>::infinity() : kNan;
  return code >= sign ? -value : value;
}

unsigned codeOfScale(double size, const NarrowRounding& rounding) {
  using enum NarrowRounding::Mode;
  if (std::isnan(size)) return kScaleNan;
  const unsigned tooLarge = rounding.saturates ? kScaleNan - 1 : kScaleNan;
  if (std::isinf(size)) return tooLarge;
  int exponent = 0;
  const double fraction = std::frexp(size, &exponent);
  const bool goesUp =
      rounding.mode == Up ? fraction > 0.5 : rounding.mode == Nearest && fraction >= 0.75;
  const int code = size == 0 ? -1 : exponent - (goesUp ? 0 : 1) + kScaleBias;
  if (code < 0) return rounding.saturates ? 0 : kScaleNan;
  return std::min(static_cast<unsigned>(code), tooLarge);
}

unsigned codeOfValue(DType dtype, double value, const NarrowRounding& rounding) {
  const unsigned top = 1U << (bitsOf(dtype) - 1);
  if (isNarrowInteger(dtype)) {
    const double whole = std::nearbyint(value), least = isSignedNarrow(dtype) ? -1.0 * top : 0;
    const double rest = whole >= least && whole < least + 2 * top ? whole
                        : rounding.wraps                          ? std::fmod(whole, 2.0 * top)
                                                                  : 0;
    return static_cast<unsigned>(static_cast<int>(rest)) & (2 * top - 1);
  }
  const double size = std::abs(value);
  if (dtype == DType::Float8E8M0) return codeOfScale(size, rounding);
  const SmallFloat layout = layoutOf(dtype);
  const unsigned sign = std::signbit(value) ? top : 0;
  if (std::isnan(value)) return layout.nan != 0 ? sign | layout.nan : top;
  unsigned code = layout.largest + 1;
  if (std::isfinite(size)) {
    const int exponent = std::max(size == 0 ? 1 : std::ilogb(size) + layout.bias, 1);
    const double steps =
        std::nearbyint(std::ldexp(size, layout.fractionBits + layout.bias - exponent));
    code = ((exponent - 1U) << layout.fractionBits) + static_cast<unsigned>(steps);
  }
  if (code > layout.largest)
    code = rounding.saturates || layout.nan == 0 ? layout.largest
           : layout.infinity != 0                ? layout.infinity
                                                 : layout.nan;
  return code == 0 && layout.nan == top ? 0 : sign | code;
}

unsigned codeAt(const std::byte* bytes, std::size_t bits, std::size_t index) {
  const std::size_t first = index * bits / 8, shift = index * bits % 8;
  auto both = std::to_integer<unsigned>(bytes[first]);
  if (shift + bits > 8) both |= std::to_integer<unsigned>(bytes[first + 1]) << 8;
  return both >> shift & ((1U << bits) - 1);
}

template <typename T>
void encodeAll(TensorData& to, std::span<const T> from, const NarrowRounding& rounding) {
  const std::size_t bits = bitsOf(to.dtype());
  std::byte* next = to.mutableBytes();
  unsigned pending = 0;
  std::size_t count = 0;
  for (const T value : from) {
    pending |= codeOfValue(to.dtype(), value, rounding) << count;
    for (count += bits; count >= 8; count -= 8, pending >>= 8)
      *next++ = static_cast<std::byte>(pending);
  }
  if (count > 0) *next = static_cast<std::byte>(pending);
}

}  // namespace

float narrowAt(const TensorData& tensor, std::int64_t index) {
  return valueOfCode(tensor.dtype(), codeAt(tensor.bytes().data(), bitsOf(tensor.dtype()),
                                            static_cast<std::size_t>(index)));
}

void decodeNarrow(std::span<float> to, const TensorData& from) {
  const std::size_t bits = bitsOf(from.dtype());
  std::array<float, 256> values{};
  for (unsigned code = 0; code < 1U << bits; ++code) values[code] = valueOfCode(from.dtype(), code);
  for (std::size_t index = 0; index < to.size(); ++index)
    to[index] = values[codeAt(from.bytes().data(), bits, index)];
}

void encodeNarrow(TensorData& to, std::span<const float> from, const NarrowRounding& rounding) {
  encodeAll(to, from, rounding);
}

void encodeNarrow(TensorData& to, std::span<const double> from, const NarrowRounding& rounding) {
  encodeAll(to, from, rounding);
}

std::pair<double, double> rangeOf(DType dtype) {
  if (isIntegral(dtype) || isNarrowInteger(dtype)) {
    const double count = std::ldexp(1.0, static_cast<int>(bitsOf(dtype)));
    const bool isSigned = isNarrow(dtype) ? isSignedNarrow(dtype) : !isUnsigned(dtype);
    return isSigned ? std::pair(-count / 2, count / 2 - 1) : std::pair(0.0, count - 1);
  }
  if (dtype == DType::Float8E8M0) return {valueOfCode(dtype, 0), valueOfCode(dtype, kScaleNan - 1)};
  const double largest = valueOfCode(dtype, layoutOf(dtype).largest);
  return {-largest, largest};
}

}  // namespace nom
