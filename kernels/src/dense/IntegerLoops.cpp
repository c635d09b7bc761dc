// Highway 1.0 has no dot product of bytes, so the x86 loops use intrinsics.
#include "dense/IntegerLoops.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace nom::kernels::dense {
namespace {

/// It takes the instructions of the loop that it is a part of.
[[gnu::always_inline]] inline void storeRow(const IntegerTile& tile, std::int64_t row,
                                            const std::uint32_t* __restrict sums) {
  std::int32_t* __restrict to = tile.c + row * tile.step;
  const auto [firsts, seconds] = tile.ofColumns;
  const std::uint32_t first = tile.ofRows[0][row], second = tile.ofRows[1][row];
  for (std::int64_t at = 0, end = tile.columns; at < end; ++at)
    to[at] = static_cast<std::int32_t>(sums[at] - first * firsts[at] - second * seconds[at]);
}

void multiplyPortably(const IntegerTile& tile) {
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    std::array<std::uint32_t, kIntegerPanel> sums{};
    for (std::int64_t quad = 0; quad < tile.quads; ++quad) {
      const std::uint8_t* a = tile.a + (row * tile.quads + quad) * 4;
      const std::int8_t* b = tile.panel + quad * kIntegerPanel * 4;
      for (std::uint32_t& sum : sums) {
        sum += static_cast<std::uint32_t>(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]);
        b += 4;
      }
    }
    storeRow(tile, row, sums.data());
  }
}

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics, modernize-avoid-c-arrays): an array of vectors keeps
// their alignment

int quadAt(const IntegerTile& tile, std::int64_t row, std::int64_t quad) {
  int four = 0;
  std::memcpy(&four, tile.a + (row * tile.quads + quad) * 4, sizeof four);
  return four;
}

template <int kRows>
[[gnu::target("avx512f,avx512vnni")]] void rowsByVnni(const IntegerTile& tile) {
  constexpr int kVectors = kIntegerPanel / 16;
  __m512i sums[kRows * kVectors] = {};
  for (std::int64_t quad = 0; quad < tile.quads; ++quad) {
#pragma GCC unroll 32
    for (int at = 0; at < kRows * kVectors; ++at) {
      const __m512i a = _mm512_set1_epi32(quadAt(tile, at / kVectors, quad));
      const __m512i b = _mm512_loadu_si512(tile.panel + (quad * kVectors + at % kVectors) * 64);
      // Left to the intrinsic, GCC copies each sum twice.
      asm("vpdpbusd %2, %1, %0" : "+v"(sums[at]) : "v"(a), "v"(b));
    }
  }
  alignas(64) std::uint32_t all[kRows * kIntegerPanel];
#pragma GCC unroll 32
  for (std::int64_t at = 0; at < std::int64_t{kRows} * kVectors; ++at)
    _mm512_store_si512(all + at * 16, sums[at]);
  for (std::int64_t row = 0; row < kRows; ++row) storeRow(tile, row, all + row * kIntegerPanel);
}

/// The even and the odd bytes are multiplied apart, as 16 bits. The one instruction that takes
/// bytes would saturate.
template <int kRows>
[[gnu::target("avx2")]] void rowsByAvx2(const IntegerTile& tile) {
  constexpr std::int64_t kQuads = 128;
  std::uint32_t all[kRows * kIntegerPanel] = {};
  for (std::int64_t first = 0; first < tile.quads; first += kQuads) {
    const std::int64_t count = std::min(kQuads, tile.quads - first);
    int evens[kRows][kQuads], odds[kRows][kQuads];
    for (int row = 0; row < kRows; ++row) {
      for (std::int64_t quad = 0; quad < count; ++quad) {
        evens[row][quad] = quadAt(tile, row, first + quad) & 0xff00ff;
        odds[row][quad] = quadAt(tile, row, first + quad) >> 8 & 0xff00ff;
      }
    }
    for (std::int64_t column = 0; column < kIntegerPanel; column += 8) {
      __m256i sums[kRows] = {};
      for (std::int64_t quad = 0; quad < count; ++quad) {
        const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(
            tile.panel + ((first + quad) * kIntegerPanel + column) * 4));
        const __m256i even = _mm256_srai_epi16(_mm256_slli_epi16(b, 8), 8),
                      odd = _mm256_srai_epi16(b, 8);
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          sums[row] = _mm256_add_epi32(
              sums[row],
              _mm256_add_epi32(_mm256_madd_epi16(even, _mm256_set1_epi32(evens[row][quad])),
                               _mm256_madd_epi16(odd, _mm256_set1_epi32(odds[row][quad]))));
        }
      }
#pragma GCC unroll 8
      for (std::int64_t row = 0; row < kRows; ++row) {
        auto* to = reinterpret_cast<__m256i*>(all + row * kIntegerPanel + column);
        _mm256_storeu_si256(to, _mm256_add_epi32(_mm256_loadu_si256(to), sums[row]));
      }
    }
  }
  for (std::int64_t row = 0; row < kRows; ++row) storeRow(tile, row, all + row * kIntegerPanel);
}

// NOLINTEND(portability-simd-intrinsics, modernize-avoid-c-arrays)

void multiplyByVnni(const IntegerTile& tile) {
  constexpr std::array kByRows{rowsByVnni<1>, rowsByVnni<2>, rowsByVnni<3>,
                               rowsByVnni<4>, rowsByVnni<5>, rowsByVnni<6>};
  kByRows[tile.rows - 1](tile);
}

void multiplyByAvx2(const IntegerTile& tile) {
  constexpr std::array kByRows{rowsByAvx2<1>, rowsByAvx2<2>, rowsByAvx2<3>,
                               rowsByAvx2<4>, rowsByAvx2<5>, rowsByAvx2<6>};
  kByRows[tile.rows - 1](tile);
}
#endif

}  // namespace

std::span<const IntegerLoop> integerLoops() {
  static const std::vector<IntegerLoop> kLoops = [] {
    std::vector<IntegerLoop> loops;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni")) loops.push_back({"avx512", multiplyByVnni});
    if (__builtin_cpu_supports("avx2")) loops.push_back({"avx2", multiplyByAvx2});
#endif
    loops.push_back({"interpreter", multiplyPortably});
    return loops;
  }();
  return kLoops;
}

}  // namespace nom::kernels::dense
