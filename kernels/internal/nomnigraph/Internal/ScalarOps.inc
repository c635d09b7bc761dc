// The scalar operations, each stated once. Its opcode, its function in ScalarMath.h, its loops on
// the CPU and its CUDA code all follow from an entry:
//
//   NOM_SCALAR_OP(name, number of operands, the types T that it is defined for, result, body)
//
// The operands are `T a` and `T b`. A body may call the entries above it and the functions of
// <math.h>. The name is that of an operator in the table, but for the shifts and FMod.

NOM_SCALAR_OP(Add, 2, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return a + b;
  } else {
    return T(Unsigned(a) + Unsigned(b));
  }
})
NOM_SCALAR_OP(Sub, 2, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return a - b;
  } else {
    return T(Unsigned(a) - Unsigned(b));
  }
})
NOM_SCALAR_OP(Mul, 2, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return a * b;
  } else {
    return T(Unsigned(a) * Unsigned(b));
  }
})
NOM_SCALAR_OP(Neg, 1, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return -a;
  } else {
    return Sub(T(0), a);
  }
})
NOM_SCALAR_OP(Less, 2, Numeric, bool, { return a < b; })
NOM_SCALAR_OP(LessOrEqual, 2, Numeric, bool, { return a <= b; })
NOM_SCALAR_OP(Greater, 2, Numeric, bool, { return a > b; })
NOM_SCALAR_OP(GreaterOrEqual, 2, Numeric, bool, { return a >= b; })
NOM_SCALAR_OP(Equal, 2, Any, bool, { return a == b; })
NOM_SCALAR_OP(IsNaN, 1, Floating, bool, { return !Equal(a, a); })

NOM_SCALAR_OP(Div, 2, Numeric, T, {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (kIsSigned<T> && b == T(-1)) return Neg(a);
  }
  return T(a / b);
})
/// With the sign of the dividend.
NOM_SCALAR_OP(FMod, 2, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (kIsSigned<T> && b == T(-1)) ? T(0) : T(a % b);
  }
})
/// With the sign of the divisor.
NOM_SCALAR_OP(Mod, 2, Numeric, T, {
  const T rest = FMod(a, b);
  if constexpr (kIsFloat<T>) {
    if (rest == 0) return Less(b, T(0)) ? -T(0) : T(0);
  }
  return rest != 0 && Less(rest, T(0)) != Less(b, T(0)) ? Add(rest, b) : rest;
})
NOM_SCALAR_OP(Pow, 2, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return pow(a, b);
  } else {
    // Only 1 and -1 have a reciprocal that does not round to zero.
    if (Less(b, T(0)) && a != 1 && a != T(-1)) return 0;
    T result = 1;
    for (auto bits = Unsigned(b); bits != 0; bits >>= 1, a = Mul(a, a)) {
      if (bits & 1) result = Mul(result, a);
    }
    return result;
  }
})

// A NaN goes through all of these.
NOM_SCALAR_OP(Max, 2, Numeric, T, { return a > b || IsNaN(a) ? a : b; })
NOM_SCALAR_OP(Min, 2, Numeric, T, { return a < b || IsNaN(a) ? a : b; })
NOM_SCALAR_OP(Relu, 1, Numeric, T, { return Less(a, T(0)) ? T(0) : a; })
NOM_SCALAR_OP(Sign, 1, Numeric, T, {
  if (IsNaN(a)) return a;
  return T(int(Greater(a, T(0))) - int(Less(a, T(0))));
})
NOM_SCALAR_OP(Abs, 1, Numeric, T, {
  if constexpr (kIsFloat<T>) {
    return fabs(a);
  } else {
    return Less(a, T(0)) ? Neg(a) : a;
  }
})

NOM_SCALAR_OP(Acos, 1, Floating, T, { return acos(a); })
NOM_SCALAR_OP(Acosh, 1, Floating, T, { return acosh(a); })
NOM_SCALAR_OP(Asin, 1, Floating, T, { return asin(a); })
NOM_SCALAR_OP(Asinh, 1, Floating, T, { return asinh(a); })
NOM_SCALAR_OP(Atan, 1, Floating, T, { return atan(a); })
NOM_SCALAR_OP(Atanh, 1, Floating, T, { return atanh(a); })
NOM_SCALAR_OP(Ceil, 1, Floating, T, { return ceil(a); })
NOM_SCALAR_OP(Cos, 1, Floating, T, { return cos(a); })
NOM_SCALAR_OP(Cosh, 1, Floating, T, { return cosh(a); })
NOM_SCALAR_OP(Erf, 1, Floating, T, { return erf(a); })
NOM_SCALAR_OP(Exp, 1, Floating, T, { return exp(a); })
NOM_SCALAR_OP(Expm1, 1, Floating, T, { return expm1(a); })
NOM_SCALAR_OP(Floor, 1, Floating, T, { return floor(a); })
NOM_SCALAR_OP(Log, 1, Floating, T, { return log(a); })
NOM_SCALAR_OP(Log1p, 1, Floating, T, { return log1p(a); })
NOM_SCALAR_OP(Round, 1, Floating, T, { return rint(a); })
NOM_SCALAR_OP(Sin, 1, Floating, T, { return sin(a); })
NOM_SCALAR_OP(Sinh, 1, Floating, T, { return sinh(a); })
NOM_SCALAR_OP(Sqrt, 1, Floating, T, { return sqrt(a); })
NOM_SCALAR_OP(Tan, 1, Floating, T, { return tan(a); })
NOM_SCALAR_OP(Tanh, 1, Floating, T, { return tanh(a); })
// These two take exp of what is not positive, so it cannot overflow.
NOM_SCALAR_OP(Sigmoid, 1, Floating, T, {
  const T small = exp(-fabs(a));
  return (a < 0 ? small : T(1)) / (1 + small);
})
NOM_SCALAR_OP(Softplus, 1, Floating, T, { return Relu(a) + log1p(exp(-fabs(a))); })

NOM_SCALAR_OP(Not, 1, Bool, bool, { return !a; })
NOM_SCALAR_OP(And, 2, Bool, bool, { return a && b; })
NOM_SCALAR_OP(Or, 2, Bool, bool, { return a || b; })
NOM_SCALAR_OP(Xor, 2, Bool, bool, { return a != b; })
NOM_SCALAR_OP(BitwiseNot, 1, Integral, T, { return T(~a); })
NOM_SCALAR_OP(BitwiseAnd, 2, Integral, T, { return T(a & b); })
NOM_SCALAR_OP(BitwiseOr, 2, Integral, T, { return T(a | b); })
NOM_SCALAR_OP(BitwiseXor, 2, Integral, T, { return T(a ^ b); })
NOM_SCALAR_OP(ShiftLeft, 2, Integral, T, {
  return Unsigned(b) < 8 * sizeof(T) ? T(Unsigned(a) << b) : T(0);
})
NOM_SCALAR_OP(ShiftRight, 2, Integral, T, {
  return Unsigned(b) < 8 * sizeof(T) ? T(a >> b) : Less(a, T(0)) ? T(-1) : T(0);
})
