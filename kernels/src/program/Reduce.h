// Combining a run of elements into one. Floats accumulate in double, and integers in 64 bits.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "ScalarMath.h"

namespace nom::kernels {

enum class Reduction : std::uint8_t { Sum, Mean, Product, Max, Min };

template <typename T>
using Wide =
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

template <Reduction kReduction, typename T>
constexpr Wide<T> neutral() {
  using Limits = std::numeric_limits<T>;
  if constexpr (kReduction == Reduction::Max)
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if constexpr (kReduction == Reduction::Min)
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return kReduction == Reduction::Product ? 1 : 0;
}

template <Reduction kReduction, typename T>
T combine(T a, T b) {
  if constexpr (kReduction == Reduction::Max) return scalar::Max(a, b);
  if constexpr (kReduction == Reduction::Min) return scalar::Min(a, b);
  return kReduction == Reduction::Product ? scalar::Mul(a, b) : scalar::Add(a, b);
}

/// Several running results, so that each step need not wait for the one before.
template <Reduction kReduction, typename T>
Wide<T> reduceRow(const T* row, std::int64_t length, Wide<T> result) {
  constexpr std::int64_t kLanes = 8;
  std::array<Wide<T>, kLanes> lanes;
  lanes.fill(neutral<kReduction, T>());
  std::int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      lanes[lane] = combine<kReduction, Wide<T>>(lanes[lane], (row + at)[lane]);
    }
  }
  for (const Wide<T> lane : lanes) result = combine<kReduction>(result, lane);
  for (; at < length; ++at) result = combine<kReduction, Wide<T>>(result, row[at]);
  return result;
}

}  // namespace nom::kernels
