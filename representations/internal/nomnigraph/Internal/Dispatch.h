// From a DType at run time to a C++ type at compile time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/DType.h"

namespace nom {

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The type in which arithmetic on a T is done.
template <typename T>
using ComputeType = std::conditional_t<kIsHalf<T>, float, T>;

/// Calls `visit.template operator()<T>()`. Throws for a type that is not computable.
template <typename Visit>
decltype(auto) dispatch(DType type, const Visit& visit) {
  switch (type) {
    case DType::Float32: return visit.template operator()<float>();
    case DType::Float64: return visit.template operator()<double>();
    case DType::Float16: return visit.template operator()<Float16>();
    case DType::BFloat16: return visit.template operator()<BFloat16>();
    case DType::Bool: return visit.template operator()<bool>();
    case DType::Int8: return visit.template operator()<std::int8_t>();
    case DType::Int16: return visit.template operator()<std::int16_t>();
    case DType::Int32: return visit.template operator()<std::int32_t>();
    case DType::Int64: return visit.template operator()<std::int64_t>();
    case DType::UInt8: return visit.template operator()<std::uint8_t>();
    case DType::UInt16: return visit.template operator()<std::uint16_t>();
    case DType::UInt32: return visit.template operator()<std::uint32_t>();
    case DType::UInt64: return visit.template operator()<std::uint64_t>();
    default: fail("cannot compute with elements of type {}", toString(type));
  }
}

}  // namespace nom
