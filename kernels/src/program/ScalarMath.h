// What each scalar operation means. The CPU's loops are compiled from this text, and it opens every
// generated CUDA kernel, where there is no standard library.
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

template <class T>
NOM_SCALAR T Add(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a + b;
  } else {
    return T(Unsigned(a) + Unsigned(b));
  }
}
template <class T>
NOM_SCALAR T Sub(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a - b;
  } else {
    return T(Unsigned(a) - Unsigned(b));
  }
}
template <class T>
NOM_SCALAR T Mul(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a * b;
  } else {
    return T(Unsigned(a) * Unsigned(b));
  }
}
template <class T>
NOM_SCALAR T Neg(T a) {
  if constexpr (kIsFloat<T>) {
    return -a;
  } else {
    return Sub(T(0), a);
  }
}
template <class T>
NOM_SCALAR bool Less(T a, T b) {
  return a < b;
}
template <class T>
NOM_SCALAR bool LessOrEqual(T a, T b) {
  return a <= b;
}
template <class T>
NOM_SCALAR bool Greater(T a, T b) {
  return a > b;
}
template <class T>
NOM_SCALAR bool GreaterOrEqual(T a, T b) {
  return a >= b;
}
template <class T>
NOM_SCALAR bool Equal(T a, T b) {
  return a == b;
}
template <class T>
NOM_SCALAR bool IsNaN(T a) {
  return !Equal(a, a);
}

template <class T>
NOM_SCALAR T Div(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (kIsSigned<T> && b == T(-1)) return Neg(a);
  }
  return T(a / b);
}
/// With the sign of the dividend.
template <class T>
NOM_SCALAR T FMod(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (kIsSigned<T> && b == T(-1)) ? T(0) : T(a % b);
  }
}
/// With the sign of the divisor.
template <class T>
NOM_SCALAR T Mod(T a, T b) {
  const T rest = FMod(a, b);
  return rest != 0 && Less(rest, T(0)) != Less(b, T(0)) ? Add(rest, b) : rest;
}
template <class T>
NOM_SCALAR T Pow(T base, T exponent) {
  if constexpr (kIsFloat<T>) {
    return pow(base, exponent);
  } else {
    // Only 1 and -1 have a reciprocal that does not round to zero.
    if (Less(exponent, T(0)) && base != 1 && base != T(-1)) return 0;
    T result = 1;
    for (auto bits = Unsigned(exponent); bits != 0; bits >>= 1, base = Mul(base, base)) {
      if (bits & 1) result = Mul(result, base);
    }
    return result;
  }
}

// A NaN goes through all of these.
template <class T>
NOM_SCALAR T Max(T a, T b) {
  return a > b || IsNaN(a) ? a : b;
}
template <class T>
NOM_SCALAR T Min(T a, T b) {
  return a < b || IsNaN(a) ? a : b;
}
template <class T>
NOM_SCALAR T Relu(T a) {
  return Less(a, T(0)) ? T(0) : a;
}
template <class T>
NOM_SCALAR T Sign(T a) {
  if (IsNaN(a)) return a;
  return T(int(Greater(a, T(0))) - int(Less(a, T(0))));
}
template <class T>
NOM_SCALAR T Abs(T a) {
  if constexpr (kIsFloat<T>) {
    return fabs(a);
  } else {
    return Less(a, T(0)) ? Neg(a) : a;
  }
}

template <class T>
NOM_SCALAR T Acos(T a) {
  return acos(a);
}
template <class T>
NOM_SCALAR T Acosh(T a) {
  return acosh(a);
}
template <class T>
NOM_SCALAR T Asin(T a) {
  return asin(a);
}
template <class T>
NOM_SCALAR T Asinh(T a) {
  return asinh(a);
}
template <class T>
NOM_SCALAR T Atan(T a) {
  return atan(a);
}
template <class T>
NOM_SCALAR T Atanh(T a) {
  return atanh(a);
}
template <class T>
NOM_SCALAR T Ceil(T a) {
  return ceil(a);
}
template <class T>
NOM_SCALAR T Cos(T a) {
  return cos(a);
}
template <class T>
NOM_SCALAR T Cosh(T a) {
  return cosh(a);
}
template <class T>
NOM_SCALAR T Erf(T a) {
  return erf(a);
}
template <class T>
NOM_SCALAR T Exp(T a) {
  return exp(a);
}
template <class T>
NOM_SCALAR T Floor(T a) {
  return floor(a);
}
template <class T>
NOM_SCALAR T Log(T a) {
  return log(a);
}
template <class T>
NOM_SCALAR T Round(T a) {
  return rint(a);
}
template <class T>
NOM_SCALAR T Sin(T a) {
  return sin(a);
}
template <class T>
NOM_SCALAR T Sinh(T a) {
  return sinh(a);
}
template <class T>
NOM_SCALAR T Sqrt(T a) {
  return sqrt(a);
}
template <class T>
NOM_SCALAR T Tan(T a) {
  return tan(a);
}
template <class T>
NOM_SCALAR T Tanh(T a) {
  return tanh(a);
}
// These two take exp of what is not positive, so it cannot overflow.
template <class T>
NOM_SCALAR T Sigmoid(T a) {
  const T small = exp(-fabs(a));
  return (a < 0 ? small : T(1)) / (1 + small);
}
template <class T>
NOM_SCALAR T Softplus(T a) {
  return Relu(a) + log1p(exp(-fabs(a)));
}

template <class T>
NOM_SCALAR bool Not(T a) {
  return !a;
}
template <class T>
NOM_SCALAR bool And(T a, T b) {
  return a && b;
}
template <class T>
NOM_SCALAR bool Or(T a, T b) {
  return a || b;
}
template <class T>
NOM_SCALAR bool Xor(T a, T b) {
  return a != b;
}
template <class T>
NOM_SCALAR T BitwiseNot(T a) {
  return T(~a);
}
template <class T>
NOM_SCALAR T BitwiseAnd(T a, T b) {
  return T(a & b);
}
template <class T>
NOM_SCALAR T BitwiseOr(T a, T b) {
  return T(a | b);
}
template <class T>
NOM_SCALAR T BitwiseXor(T a, T b) {
  return T(a ^ b);
}
template <class T>
NOM_SCALAR T ShiftLeft(T a, T by) {
  return Unsigned(by) < 8 * sizeof(T) ? T(Unsigned(a) << by) : T(0);
}
template <class T>
NOM_SCALAR T ShiftRight(T a, T by) {
  return Unsigned(by) < 8 * sizeof(T) ? T(a >> by) : T(0);
}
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
