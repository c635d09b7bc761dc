// The scalar operations as functions. The CPU's loops are compiled from this text, and it opens
// every generated CUDA kernel, where there is no standard library.
//
// Nothing here is undefined for any input: integers wrap, and dividing one by zero gives zero
// (the plain kernels refuse that before they get here).
#ifndef NOM_SCALAR_MATH_H
#define NOM_SCALAR_MATH_H

#ifdef __CUDACC__
#define NOM_SCALAR __device__ __forceinline__
#else
#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA has these functions outside std
#define NOM_SCALAR inline
#endif

namespace nom::scalar {

using Signed = long long;
using Unsigned = unsigned long long;

template <class T>
constexpr bool kIsFloat = T(0.5) != T(0) && T(0.5) != T(1);
template <class T>
constexpr bool kIsSigned = T(-1) < T(0);
template <class T>
constexpr bool kIsBool = T(2) == T(1);

#define NOM_OPERANDS_1 T a
#define NOM_OPERANDS_2 T a, T b
#define NOM_SCALAR_OP(name, arity, types, Result, ...) \
  template <class T>                                   \
  NOM_SCALAR Result name(NOM_OPERANDS_##arity) __VA_ARGS__
// For CUDA, the build puts the file's text in the place of this line.
#include "nomnigraph/Internal/ScalarOps.inc"
#undef NOM_SCALAR_OP

template <class T>
NOM_SCALAR T Where(bool condition, T a, T b) {
  return condition ? a : b;
}

/// A float becomes an integer by way of 64 bits, at whose limits it stops; a NaN becomes 0.
template <class To, class From>
NOM_SCALAR To Cast(From a) {
  if constexpr (kIsFloat<From> && !kIsFloat<To> && !kIsBool<To>) {
    constexpr auto kHalfRange = From(0x1p63);
    if (IsNaN(a)) return 0;
    if (a < -kHalfRange) return To(Unsigned(1) << 63);
    if (a < kHalfRange) return To(Signed(a));
    if (kIsSigned<To>) return To(~Unsigned(0) >> 1);
    return To(a < 2 * kHalfRange ? Unsigned(a) : ~Unsigned(0));
  } else {
    return To(a);
  }
}

}  // namespace nom::scalar

#endif
