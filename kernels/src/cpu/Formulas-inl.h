// float32 functions on vectors, stated once for the interpreter's loops and for native code, so
// that the two give the same bits. tools/fit_polynomials.py makes the coefficients.
//
// This is included inside a namespace that has `Floats`, `NOM_VECTOR` and the primitives used here.
// Integers travel in the bits of a `Floats`. `atMost` and `atLeast` let a NaN through.

/// Horner's scheme, from the highest coefficient down.
template <typename... Lower>
NOM_VECTOR Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = all(highest);
  ((sum = mulAdd(sum, x, all(lower))), ...);
  return sum;
}

NOM_VECTOR Floats vectorAbs(Floats x) { return bitAnd(x, allBits(0x7fffffff)); }
NOM_VECTOR Floats vectorNeg(Floats x) { return bitXor(x, all(-0.0F)); }
NOM_VECTOR Floats vectorRelu(Floats x) { return atLeast(x, 0); }

// log(2) in two parts, the first so short that its product with an exponent is exact.
constexpr float kLog2High = 0.693359375F, kLog2Low = -2.12194440e-4F;

/// exp(x) = (1 + small) 2^n.
struct Exponential {
  Floats small;
  /// n + kBias, in the place of a float's exponent.
  Floats power;
};

template <int kBias>
NOM_VECTOR Exponential exponential(Floats x) {
  // Adding this rounds to an integer, which then stands in the low bits.
  constexpr float kRounder = 0x1.8p23F + kBias;
  const Floats rounded = mulAdd(x, all(1.44269502F), all(kRounder)),
               n = sub(rounded, all(kRounder));
  const Floats r = mulAdd(n, all(-kLog2Low), mulAdd(n, all(-kLog2High), x));
  const Floats tail =
      polynomial(r, 0.0013882512F, 0.00836659782F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return {mulAdd(mul(r, r), tail, r), shiftLeft<23>(rounded)};
}

/// Beyond [-104, 89] the result is 0 or infinite. 2^n may be too large or too small for one factor.
NOM_VECTOR Floats vectorExp(Floats x) {
  const Exponential parts = exponential<2 * 127>(atMost(atLeast(x, -104), 89));
  const Floats second = ifNegative(x, all(0x1p-32F), all(2)), first = subInts(parts.power, second);
  return mul(mulAdd(parts.small, first, first), second);
}

/// Both sides of the fraction are 2^32 times too large, so that neither is subnormal.
NOM_VECTOR Floats vectorSigmoid(Floats x) {
  const Exponential parts = exponential<127 + 32>(atLeast(bitOr(x, all(-0.0F)), -104));
  const Floats small = mulAdd(parts.small, parts.power, parts.power), one = all(0x1p32F);
  return divide(ifNegative(x, small, one), add(small, one));
}

/// t / sqrt(k + t^2), for an odd polynomial t = x + ... that grows fast. As the result nears 1,
/// errors in t count less and less, so one polynomial serves up to `bound`, where it is 1.
template <typename... Coefficients>
NOM_VECTOR Floats saturating(Floats unbounded, float bound, float k, Coefficients... coefficients) {
  const Floats x = atMost(atLeast(unbounded, -bound), bound), square = mul(x, x);
  const Floats tail = polynomial(square, coefficients...), t = mulAdd(mul(x, square), tail, x);
  return divide(t, squareRoot(mulAdd(t, t, all(k))));
}

NOM_VECTOR Floats vectorTanh(Floats x) {
  return saturating(x, 10, 1, 2.27824273e-10F, 2.33471908e-08F, 2.77292088e-06F, 0.000198341673F,
                    0.00833344087F, 0.166666627F);
}

NOM_VECTOR Floats vectorErf(Floats x) {
  constexpr float kQuarterPi = 0.785398185F;
  return saturating(x, 5, kQuarterPi, 1.91849978e-07F, -1.36394419e-06F, 2.18395635e-05F,
                    8.4596024e-05F, 0.00128972065F, 0.0111626396F, 0.0713207871F, 0.303285003F);
}

/// x = (1 + f) 2^n, with 1 + f between the square roots of 1/2 and 2.
NOM_VECTOR Floats vectorLog(Floats x) {
  const Floats leastNormal = all(0x1p-126F), infinity = allBits(0x7f800000);
  const Floats normal = ifLess(x, leastNormal, mul(x, all(0x1p23F)), x);
  const Floats exponent = shiftRight<23>(subInts(normal, all(0.707106769F)));
  const Floats f = sub(subInts(normal, shiftLeft<23>(exponent)), all(1));
  const Floats n = sub(intsToFloats(exponent), ifLess(x, leastNormal, all(23), all(0)));
  const Floats tail = polynomial(f, 0.0873488709F, -0.143075958F, 0.149179906F, -0.165704995F,
                                 0.199620694F, -0.250017554F, 0.333339512F, -0.499999911F);
  const Floats finite =
      mulAdd(n, all(kLog2High), mulAdd(n, all(kLog2Low), mulAdd(mul(f, f), tail, f)));
  const Floats notPositive =
      ifLess(vectorAbs(x), allBits(1), allBits(0xff800000), allBits(0x7fc00000));
  return ifLess(all(0), x, ifLess(x, infinity, finite, x), notPositive);
}

/// max(x, 0) + log(1 + e), with a term for what rounding 1 + e has lost.
NOM_VECTOR Floats vectorSoftplus(Floats x) {
  const Floats e = vectorExp(bitOr(x, all(-0.0F))), sum = add(e, all(1));
  const Floats lost = sub(e, sub(sum, all(1)));
  return add(vectorRelu(x), add(vectorLog(sum), divide(lost, sum)));
}
