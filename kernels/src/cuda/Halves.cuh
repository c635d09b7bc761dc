// The 16-bit floats, which every kernel widens to compute with.

using namespace nom::scalar;

struct Float16 {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

template <class T>
NOM_SCALAR T widen(T a) {
  return a;
}
NOM_SCALAR float widen(Float16 a) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a.bits));
  return wide;
}
NOM_SCALAR float widen(BFloat16 a) { return __uint_as_float(unsigned(a.bits) << 16); }

// Rounds to odd, so that a second rounding, to 16 bits, gives what a single one would.
template <class T>
NOM_SCALAR float beforeNarrowing(T a) {
  const double exact = double(a);
  const float near = float(exact);
  if (double(near) == exact || IsNaN(exact)) return near;
  return __uint_as_float((__float_as_uint(near) - (fabs(double(near)) > fabs(exact) ? 1 : 0)) | 1);
}
NOM_SCALAR float beforeNarrowing(float a) { return a; }

template <class T>
NOM_SCALAR Float16 toFloat16(T a) {
  const float wide = beforeNarrowing(widen(a));
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(wide));
  return {bits};
}
template <class T>
NOM_SCALAR BFloat16 toBFloat16(T a) {
  const float wide = beforeNarrowing(widen(a));
  const unsigned bits = __float_as_uint(wide);
  return {static_cast<unsigned short>(IsNaN(wide) ? 0x7fc0
                                                  : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}
