// Element types. The numbers are ONNX's, and a DType can hold those that have no name here, such as
// complex numbers: tensors of such a type are carried along but never computed with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace nom {

enum class DType : std::uint8_t {
  Unknown = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

/// The bits of a 16-bit float. Conversions round to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(double value);
  explicit operator float() const;
  std::uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;
  std::uint16_t bits;
};

constexpr bool isHalf(DType type) { return type == DType::Float16 || type == DType::BFloat16; }
constexpr bool isFloating(DType type) {
  return type == DType::Float32 || type == DType::Float64 || isHalf(type);
}
constexpr bool isUnsigned(DType type) {
  using enum DType;
  return type == UInt8 || type == UInt16 || type == UInt32 || type == UInt64;
}
constexpr bool isIntegral(DType type) {
  using enum DType;
  return isUnsigned(type) || type == Int8 || type == Int16 || type == Int32 || type == Int64;
}
constexpr bool isComputable(DType type) {
  return isFloating(type) || isIntegral(type) || type == DType::Bool;
}

/// The types of 8 bits and fewer that C++ lacks. They are converted and moved, but there is no
/// arithmetic on them. Their elements are packed, the first into the lowest bits of a byte.
constexpr bool isNarrow(DType type) {
  return type >= DType::Float8E4M3FN && type <= DType::Float6E3M2;
}
constexpr bool isNarrowInteger(DType type) {
  using enum DType;
  return type == UInt4 || type == Int4 || type == UInt2 || type == Int2;
}
/// Whether `TensorData::doubleAt` can read its elements.
constexpr bool holdsNumbers(DType type) { return isComputable(type) || isNarrow(type); }

/// 0 where elements have no fixed size, or it is not known.
std::size_t bitsOf(DType type);
inline std::size_t sizeOf(DType type) { return bitsOf(type) / 8; }

/// "f32", "i64", "bool".
std::string toString(DType type);
/// Takes those spellings and NumPy's ("float32").
std::optional<DType> parseDType(std::string_view name);

template <typename T>
constexpr DType dtypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::BFloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) <= 8);
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(std::is_integral_v<T>, "not an element type");
    constexpr bool kSigned = std::is_signed_v<T>;
    switch (sizeof(T)) {
      case 1: return kSigned ? DType::Int8 : DType::UInt8;
      case 2: return kSigned ? DType::Int16 : DType::UInt16;
      case 4: return kSigned ? DType::Int32 : DType::UInt32;
      default: return kSigned ? DType::Int64 : DType::UInt64;
    }
  }
}

}  // namespace nom
