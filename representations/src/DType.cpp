#include "nomnigraph/Representations/DType.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

namespace nom {
namespace {

struct Row {
  std::string_view name;
  std::string_view longName;
  std::size_t bits;
};

// Indexed by ONNX's numbers.
constexpr std::array<Row, 29> kRows{{
    {"?", "?", 0},
    {"f32", "float32", 32},
    {"u8", "uint8", 8},
    {"i8", "int8", 8},
    {"u16", "uint16", 16},
    {"i16", "int16", 16},
    {"i32", "int32", 32},
    {"i64", "int64", 64},
    {"string", "string", 0},
    {"bool", "bool", 8},
    {"f16", "float16", 16},
    {"f64", "float64", 64},
    {"u32", "uint32", 32},
    {"u64", "uint64", 64},
    {"c64", "complex64", 64},
    {"c128", "complex128", 128},
    {"bf16", "bfloat16", 16},
    {"f8e4m3fn", "float8e4m3fn", 8},
    {"f8e4m3fnuz", "float8e4m3fnuz", 8},
    {"f8e5m2", "float8e5m2", 8},
    {"f8e5m2fnuz", "float8e5m2fnuz", 8},
    {"u4", "uint4", 4},
    {"i4", "int4", 4},
    {"f4e2m1", "float4e2m1", 4},
    {"f8e8m0", "float8e8m0", 8},
    {"u2", "uint2", 2},
    {"i2", "int2", 2},
    {"f6e2m3", "float6e2m3", 6},
    {"f6e3m2", "float6e3m2", 6},
}};

/// Rounds once, straight from the double: going through float would round twice.
template <int kFractionBits>
std::uint16_t narrow(double value) {
  constexpr int kExponentBits = 15 - kFractionBits;
  constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  constexpr std::uint64_t kInfinity = ((std::uint64_t{1} << kExponentBits) - 1) << kFractionBits;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = (bits >> 63) << 15;
  if (std::isnan(value)) {
    return static_cast<std::uint16_t>(sign | kInfinity | (1U << (kFractionBits - 1)));
  }
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023 + kBias;
  const std::uint64_t significand = (bits & ((std::uint64_t{1} << 52) - 1)) | std::uint64_t{1}
                                                                                  << 52;
  const int dropped = std::min(63, 52 - kFractionBits + std::max(0, 1 - exponent));
  const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
  const std::uint64_t rounded =
      (significand + half - 1 + ((significand >> dropped) & 1)) >> dropped;
  // The leading bit of `rounded` adds the last 1 to the exponent, and a carry one more.
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(std::max(exponent, 1) - 1) << kFractionBits) + rounded;
  // As the processor does for its own floats. The checks of rewrites read this flag.
  if (magnitude >= kInfinity && std::isfinite(value)) std::feraiseexcept(FE_OVERFLOW);
  return static_cast<std::uint16_t>(sign | std::min(magnitude, kInfinity));
}

}  // namespace

Float16::Float16(double value) : bits(narrow<10>(value)) {}

Float16::operator float() const {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t exponent = (bits >> 10) & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    return std::copysign(static_cast<float>(fraction) * 0x1p-24F, std::bit_cast<float>(sign));
  }
  const std::uint32_t widened = exponent == 0x1f ? 0xff : exponent + 127 - 15;
  return std::bit_cast<float>(sign | widened << 23 | fraction << 13);
}

BFloat16::BFloat16(double value) : bits(narrow<7>(value)) {}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::size_t bitsOf(DType type) {
  const auto index = static_cast<std::size_t>(type);
  return index < kRows.size() ? kRows[index].bits : 0;
}

std::string toString(DType type) {
  const auto index = static_cast<std::size_t>(type);
  return index < kRows.size() ? std::string(kRows[index].name) : fmt::format("type{}", index);
}

std::optional<DType> parseDType(std::string_view name) {
  for (std::size_t index = 1; index < kRows.size(); ++index) {
    if (name == kRows[index].name || name == kRows[index].longName) {
      return static_cast<DType>(index);
    }
  }
  return std::nullopt;
}

}  // namespace nom
