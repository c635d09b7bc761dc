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

NOM_VECTOR Floats withSignOf(Floats x, Floats magnitude) {
  return bitOr(vectorAbs(magnitude), bitAnd(x, all(-0.0F)));
}

// Adding this rounds to an integer, which then stands in the low bits with a float's exponent bias.
constexpr float kRounder = 0x1.8p23F + 127;

/// For x = n log(2) + r, with |r| at most log(2) / 2: n + kRounder.
NOM_VECTOR Floats roundedExponent(Floats x) { return mulAdd(x, all(1.44269502F), all(kRounder)); }

NOM_VECTOR Floats powerOfTwo(Floats biased) { return shiftLeft<23>(biased); }

// log(2) in two parts, the first so short that its product with an exponent is exact.
constexpr float kLog2High = 0.693359375F, kLog2Low = -2.12194440e-4F;

/// expm1(r), for that small r.
NOM_VECTOR Floats smallExpm1(Floats r) {
  const Floats tail =
      polynomial(r, 0.0013882512F, 0.00836659782F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return mulAdd(mul(r, r), tail, r);
}

/// For x in [-104, 89], beyond which the result is 0 or infinite anyway.
NOM_VECTOR Floats clampedExp(Floats x) {
  const Floats rounded = roundedExponent(x), n = sub(rounded, all(kRounder));
  const Floats small = smallExpm1(mulAdd(n, all(-kLog2Low), mulAdd(n, all(-kLog2High), x)));
  // 2^n in two factors, as it may be too large or too small for one.
  const Floats twiceBiased = subInts(rounded, all(0x1.8p23F - 127));
  const Floats half = shiftRight<1>(twiceBiased), first = powerOfTwo(half);
  const Floats most = mulAdd(small, first, first);
  return mul(most, powerOfTwo(subInts(twiceBiased, half)));
}

/// For x in [-80, 0]. Where n is large the result is so near -1 that one log(2) is enough.
NOM_VECTOR Floats negativeExpm1(Floats x) {
  const Floats rounded = roundedExponent(x);
  const Floats small = smallExpm1(mulAdd(sub(rounded, all(kRounder)), all(-0.693147182F), x));
  const Floats scale = powerOfTwo(rounded);
  return mulAdd(small, scale, sub(scale, all(1)));
}

NOM_VECTOR Floats vectorExp(Floats x) { return clampedExp(atMost(atLeast(x, -104), 89)); }

NOM_VECTOR Floats vectorSigmoid(Floats x) {
  const Floats small = clampedExp(atLeast(bitOr(x, all(-0.0F)), -104));
  return divide(ifLess(x, all(0), small, all(1)), add(small, all(1)));
}

NOM_VECTOR Floats vectorTanh(Floats x) {
  const Floats t = negativeExpm1(mul(atMost(vectorAbs(x), 10), all(-2)));
  return withSignOf(x, divide(t, add(t, all(2))));
}

/// erf(a) = 1 - 2^(a p), where a p = n + f.
NOM_VECTOR Floats vectorErf(Floats x) {
  const Floats a = atMost(vectorAbs(x), 4);
  const Floats p =
      polynomial(a, -5.87216709e-05F, 0.000549611636F, -0.00180572539F, -0.000297019171F,
                 0.0278755166F, -0.148329899F, -0.918443441F, -1.62790704F);
  const Floats rounded = mulAdd(a, p, all(kRounder));
  const Floats f = mulAdd(a, p, sub(all(kRounder), rounded));
  const Floats q = polynomial(f, 0.00015403518F, 0.00133907387F, 0.00961823761F, 0.0555035733F,
                              0.240226492F, 0.693147182F);
  const Floats scale = powerOfTwo(rounded), scaled = mul(f, scale);
  return withSignOf(x, mulAdd(q, scaled, sub(scale, all(1))));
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
