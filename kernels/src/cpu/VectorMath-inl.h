// exp, tanh, erf and sigmoid on vectors of float. tools/fit_polynomials.py makes the coefficients.
//
// Highway includes this once for each instruction set, hence the guard that toggles.
#if defined(NOM_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NOM_VECTOR_MATH_INL_H
#undef NOM_VECTOR_MATH_INL_H
#else
#define NOM_VECTOR_MATH_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nom::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<Tag>;
using Floats = hn::Vec<Tag>;
using Ints = hn::Vec<IntTag>;

HWY_INLINE Floats all(float value) { return hn::Set(Tag(), value); }

// These two let a NaN in `x` through. On x86, min and max do so for their second operand.
HWY_INLINE Floats atMost(Floats x, float bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(all(bound), x);
#else
  return hn::IfThenElse(hn::Gt(x, all(bound)), all(bound), x);
#endif
}

HWY_INLINE Floats atLeast(Floats x, float bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(all(bound), x);
#else
  return hn::IfThenElse(hn::Lt(x, all(bound)), all(bound), x);
#endif
}

/// Horner's scheme, from the highest coefficient down.
template <typename... Lower>
HWY_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(lower))), ...);
  return sum;
}

// Adding this rounds to an integer, which then stands in the low bits with a float's exponent bias.
constexpr float kRounder = 0x1.8p23F + 127;

/// For x = n log(2) + r, with |r| at most log(2) / 2: n + kRounder.
HWY_INLINE Floats roundedExponent(Floats x) {
  return hn::MulAdd(x, all(1.44269502F), all(kRounder));
}

HWY_INLINE Floats powerOfTwo(Ints biased) { return hn::BitCast(Tag(), hn::ShiftLeft<23>(biased)); }

/// expm1(r), for that small r.
HWY_INLINE Floats smallExpm1(Floats r) {
  const Floats tail =
      polynomial(r, 0.0013882512F, 0.00836659782F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return hn::MulAdd(hn::Mul(r, r), tail, r);
}

/// For x in [-104, 89], beyond which the result is 0 or infinite anyway.
HWY_INLINE Floats clampedExp(Floats x) {
  const Floats rounded = roundedExponent(x), n = hn::Sub(rounded, all(kRounder));
  // log(2) in two parts, the first so short that its product with n is exact.
  const Floats r = hn::MulAdd(n, all(2.12194440e-4F), hn::MulAdd(n, all(-0.693359375F), x));
  // 2^n in two factors, as it may be too large or too small for one.
  const Ints twiceBiased =
      hn::Sub(hn::BitCast(IntTag(), rounded), hn::BitCast(IntTag(), all(0x1.8p23F - 127)));
  const Ints half = hn::ShiftRight<1>(twiceBiased);
  const Floats first = powerOfTwo(half);
  return hn::Mul(hn::MulAdd(smallExpm1(r), first, first), powerOfTwo(hn::Sub(twiceBiased, half)));
}

/// For x in [-80, 0]. Where n is large the result is so near -1 that one log(2) is enough.
HWY_INLINE Floats negativeExpm1(Floats x) {
  const Floats rounded = roundedExponent(x);
  const Floats r = hn::MulAdd(hn::Sub(rounded, all(kRounder)), all(-0.693147182F), x);
  const Floats scale = powerOfTwo(hn::BitCast(IntTag(), rounded));
  return hn::MulAdd(smallExpm1(r), scale, hn::Sub(scale, all(1)));
}

HWY_INLINE Floats vectorExp(Floats x) { return clampedExp(atMost(atLeast(x, -104), 89)); }

HWY_INLINE Floats vectorSigmoid(Floats x) {
  const Floats small = clampedExp(atLeast(hn::Or(x, all(-0.0F)), -104));
  return hn::Div(hn::IfThenElse(hn::Lt(x, all(0)), small, all(1)), hn::Add(small, all(1)));
}

HWY_INLINE Floats vectorTanh(Floats x) {
  const Floats t = negativeExpm1(hn::Mul(atMost(hn::Abs(x), 10), all(-2)));
  return hn::CopySign(hn::Div(t, hn::Add(t, all(2))), x);
}

/// erf(a) = 1 - 2^(a p), where a p = n + f.
HWY_INLINE Floats vectorErf(Floats x) {
  const Floats a = atMost(hn::Abs(x), 4);
  const Floats p =
      polynomial(a, -5.87216709e-05F, 0.000549611636F, -0.00180572539F, -0.000297019171F,
                 0.0278755166F, -0.148329899F, -0.918443441F, -1.62790704F);
  const Floats rounded = hn::MulAdd(a, p, all(kRounder));
  const Floats f = hn::MulAdd(a, p, hn::Sub(all(kRounder), rounded));
  const Floats scale = powerOfTwo(hn::BitCast(IntTag(), rounded));
  const Floats q = polynomial(f, 0.00015403518F, 0.00133907387F, 0.00961823761F, 0.0555035733F,
                              0.240226492F, 0.693147182F);
  return hn::CopySign(hn::MulAdd(q, hn::Mul(f, scale), hn::Sub(scale, all(1))), x);
}

}  // namespace nom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
