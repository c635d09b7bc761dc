#include "cpu/SimdLoops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>

#include "nomnigraph/Internal/Cpu.h"
#include "program/ScalarMath.h"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/SimdLoops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This comes after Highway's own header.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nom::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<Tag>;
using Floats = hn::Vec<Tag>;

#undef NOM_VECTOR
#define NOM_VECTOR HWY_INLINE

NOM_VECTOR Floats all(float value) { return hn::Set(Tag(), value); }
NOM_VECTOR Floats allBits(std::uint32_t bits) { return all(std::bit_cast<float>(bits)); }
NOM_VECTOR Floats add(Floats a, Floats b) { return hn::Add(a, b); }
NOM_VECTOR Floats sub(Floats a, Floats b) { return hn::Sub(a, b); }
NOM_VECTOR Floats mul(Floats a, Floats b) { return hn::Mul(a, b); }
NOM_VECTOR Floats divide(Floats a, Floats b) { return hn::Div(a, b); }
NOM_VECTOR Floats mulAdd(Floats a, Floats b, Floats c) { return hn::MulAdd(a, b, c); }
NOM_VECTOR Floats bitAnd(Floats a, Floats b) { return hn::And(a, b); }
NOM_VECTOR Floats bitOr(Floats a, Floats b) { return hn::Or(a, b); }
NOM_VECTOR Floats bitXor(Floats a, Floats b) { return hn::Xor(a, b); }
NOM_VECTOR Floats ifLess(Floats a, Floats b, Floats yes, Floats no) {
  return hn::IfThenElse(hn::Lt(a, b), yes, no);
}

NOM_VECTOR Floats ifNegative(Floats x, Floats yes, Floats no) {
  return hn::IfThenElse(hn::RebindMask(Tag(), hn::Lt(hn::BitCast(IntTag(), x), hn::Zero(IntTag()))),
                        yes, no);
}
NOM_VECTOR Floats squareRoot(Floats a) { return hn::Sqrt(a); }

NOM_VECTOR hn::Vec<IntTag> ints(Floats a) { return hn::BitCast(IntTag(), a); }
NOM_VECTOR Floats subInts(Floats a, Floats b) {
  return hn::BitCast(Tag(), hn::Sub(ints(a), ints(b)));
}
NOM_VECTOR Floats intsToFloats(Floats a) { return hn::ConvertTo(Tag(), ints(a)); }
template <int kBits>
NOM_VECTOR Floats shiftLeft(Floats a) {
  return hn::BitCast(Tag(), hn::ShiftLeft<kBits>(ints(a)));
}
template <int kBits>
NOM_VECTOR Floats shiftRight(Floats a) {
  return hn::BitCast(Tag(), hn::ShiftRight<kBits>(ints(a)));
}

// On x86, min and max let a NaN in their second operand through.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
NOM_VECTOR Floats atMost(Floats x, float bound) { return hn::Min(all(bound), x); }
NOM_VECTOR Floats atLeast(Floats x, float bound) { return hn::Max(all(bound), x); }
#else
NOM_VECTOR Floats atMost(Floats x, float bound) { return ifLess(all(bound), x, all(bound), x); }
NOM_VECTOR Floats atLeast(Floats x, float bound) { return ifLess(x, all(bound), all(bound), x); }
#endif

#include "cpu/Formulas-inl.h"

/// Highway's functions hold up to `bound`. A lane beyond that gets the C library's value.
HWY_NOINLINE Floats exactBeyond(Floats x, Floats y, float bound, float (*exact)(float)) {
  std::array<float, hn::MaxLanes(Tag())> operands, results;
  hn::StoreU(x, Tag(), operands.data());
  hn::StoreU(y, Tag(), results.data());
  for (std::size_t lane = 0; lane < hn::Lanes(Tag()); ++lane) {
    if (!(std::abs(operands[lane]) <= bound)) results[lane] = exact(operands[lane]);
  }
  return hn::LoadU(Tag(), results.data());
}

HWY_INLINE Floats upTo(float bound, Floats x, Floats y, float (*exact)(float)) {
  return hn::AllTrue(Tag(), hn::Le(hn::Abs(x), all(bound))) ? y : exactBeyond(x, y, bound, exact);
}

template <Opcode kOpcode>
HWY_INLINE Floats compute(Floats a, [[maybe_unused]] Floats b) {
  using enum Opcode;
  if constexpr (kOpcode == Sin)
    return upTo(39000, a, hn::IfThenElse(hn::Eq(a, all(0)), a, hn::Sin(Tag(), a)),
                scalar::Sin<float>);
  if constexpr (kOpcode == Cos) return upTo(39000, a, hn::Cos(Tag(), a), scalar::Cos<float>);
  if constexpr (kOpcode == Asin) return upTo(1, a, hn::Asin(Tag(), a), scalar::Asin<float>);
  if constexpr (kOpcode == Acos) return upTo(1, a, hn::Acos(Tag(), a), scalar::Acos<float>);
  if constexpr (kOpcode == Atan) return upTo(1e38F, a, hn::Atan(Tag(), a), scalar::Atan<float>);
  if constexpr (kOpcode == Add) return hn::Add(a, b);
  if constexpr (kOpcode == Sub) return hn::Sub(a, b);
  if constexpr (kOpcode == Mul) return hn::Mul(a, b);
  if constexpr (kOpcode == Div) return hn::Div(a, b);
  if constexpr (kOpcode == Max) return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  if constexpr (kOpcode == Min) return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  if constexpr (kOpcode == Neg) return vectorNeg(a);
  if constexpr (kOpcode == Abs) return vectorAbs(a);
  if constexpr (kOpcode == Relu) return vectorRelu(a);
  if constexpr (kOpcode == Sqrt) return hn::Sqrt(a);
  if constexpr (kOpcode == Round) return hn::Round(a);
  if constexpr (kOpcode == Floor) return hn::Floor(a);
  if constexpr (kOpcode == Ceil) return hn::Ceil(a);
  if constexpr (kOpcode == Exp) return vectorExp(a);
  if constexpr (kOpcode == Log) return vectorLog(a);
  if constexpr (kOpcode == Tanh) return vectorTanh(a);
  if constexpr (kOpcode == Erf) return vectorErf(a);
  if constexpr (kOpcode == Sigmoid) return vectorSigmoid(a);
  if constexpr (kOpcode == Softplus) return vectorSoftplus(a);
}

/// The same arithmetic as for whole vectors, so a result does not depend on its position.
template <Opcode kOpcode>
HWY_NOINLINE void mapTail(float* out, const float* a, const float* b, std::size_t count) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  for (; count >= lanes; count -= lanes, a += lanes, b += lanes, out += lanes) {
    hn::StoreU(compute<kOpcode>(hn::LoadU(tag, a), hn::LoadU(tag, b)), tag, out);
  }
  if (count == 0) return;
  std::array<float, hn::MaxLanes(Tag())> left{}, right{};
  std::copy_n(a, count, left.begin());
  std::copy_n(b, count, right.begin());
  hn::StoreU(compute<kOpcode>(hn::LoadU(tag, left.data()), hn::LoadU(tag, right.data())), tag,
             left.data());
  std::copy_n(left.begin(), count, out);
}

template <Opcode kOpcode, int kArity>
void map(void* result, const void* first, const void* second, const void* /*third*/,
         std::size_t count) {
  auto* out = static_cast<float*>(result);
  const auto* a = static_cast<const float*>(first);
  const auto* b = static_cast<const float*>(kArity == 2 ? second : first);
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t at = 0;
  // Four at a time: one long chain of dependent steps would leave the processor mostly idle.
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    const std::size_t at1 = at + lanes, at2 = at1 + lanes, at3 = at2 + lanes;
    const Floats v0 = compute<kOpcode>(hn::LoadU(tag, a + at), hn::LoadU(tag, b + at));
    const Floats v1 = compute<kOpcode>(hn::LoadU(tag, a + at1), hn::LoadU(tag, b + at1));
    const Floats v2 = compute<kOpcode>(hn::LoadU(tag, a + at2), hn::LoadU(tag, b + at2));
    const Floats v3 = compute<kOpcode>(hn::LoadU(tag, a + at3), hn::LoadU(tag, b + at3));
    hn::StoreU(v0, tag, out + at);
    hn::StoreU(v1, tag, out + at1);
    hn::StoreU(v2, tag, out + at2);
    hn::StoreU(v3, tag, out + at3);
  }
  if (at < count) mapTail<kOpcode>(out + at, a + at, b + at, count - at);
}

Loop findLoop(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case Add: return map<Add, 2>;
    case Sub: return map<Sub, 2>;
    case Mul: return map<Mul, 2>;
    case Div: return map<Div, 2>;
    case Max: return map<Max, 2>;
    case Min: return map<Min, 2>;
    case Neg: return map<Neg, 1>;
    case Abs: return map<Abs, 1>;
    case Relu: return map<Relu, 1>;
    case Sqrt: return map<Sqrt, 1>;
    case Sin: return map<Sin, 1>;
    case Cos: return map<Cos, 1>;
    case Asin: return map<Asin, 1>;
    case Acos: return map<Acos, 1>;
    case Atan: return map<Atan, 1>;
    case Round: return map<Round, 1>;
    case Floor: return map<Floor, 1>;
    case Ceil: return map<Ceil, 1>;
    case Exp: return map<Exp, 1>;
    case Log: return map<Log, 1>;
    case Tanh: return map<Tanh, 1>;
    case Erf: return map<Erf, 1>;
    case Sigmoid: return map<Sigmoid, 1>;
    case Softplus: return map<Softplus, 1>;
    default: return nullptr;
  }
}

/// Has `convert` do whole vectors, and the scalar loop the rest and each vector that it declines.
template <typename From, typename To, DType kFrom, DType kTo, bool (*kConvert)(const From*, To*)>
void cast(void* result, const void* first, const void* /*second*/, const void* /*third*/,
          std::size_t count) {
  static const Loop kScalar = scalarLoop(Opcode::Cast, kFrom, kTo);
  const auto* from = static_cast<const From*>(first);
  auto* to = static_cast<To*>(result);
  const std::size_t lanes = hn::Lanes(Tag());
  for (; count >= lanes; count -= lanes, from += lanes, to += lanes) {
    if (!kConvert(from, to)) kScalar(to, from, nullptr, nullptr, lanes);
  }
  if (count > 0) kScalar(to, from, nullptr, nullptr, count);
}

template <typename T>
using Narrow = hn::Rebind<T, Tag>;

template <typename T>
HWY_INLINE bool halvesToFloats(const T* from, float* to) {
  hn::StoreU(hn::PromoteTo(Tag(), hn::LoadU(Narrow<T>(), from)), Tag(), to);
  return true;
}

HWY_INLINE bool floatsToFloat16(const float* from, hwy::float16_t* to) {
  hn::StoreU(hn::DemoteTo(Narrow<hwy::float16_t>(), hn::LoadU(Tag(), from)),
             Narrow<hwy::float16_t>(), to);
  return true;
}

HWY_INLINE bool floatsToBFloat16(const float* from, std::uint16_t* to) {
  const Floats x = hn::LoadU(Tag(), from);
  const hn::RebindToUnsigned<Tag> bits;
  const auto raw = hn::BitCast(bits, x), odd = hn::And(hn::ShiftRight<16>(raw), hn::Set(bits, 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(raw, odd), hn::Set(bits, 0x7fff)));
  hn::StoreU(hn::DemoteTo(Narrow<std::uint16_t>(), hn::BitCast(IntTag(), rounded)),
             Narrow<std::uint16_t>(), to);
  return hn::AllFalse(Tag(), hn::IsNaN(x));
}

template <typename T>
HWY_INLINE bool integersToFloats(const T* from, float* to) {
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(hn::ConvertTo(Tag(), hn::LoadU(IntTag(), from)), Tag(), to);
  } else {
    hn::StoreU(hn::ConvertTo(Tag(), hn::PromoteTo(IntTag(), hn::LoadU(Narrow<T>(), from))), Tag(),
               to);
  }
  return true;
}

/// Beyond the type's range the vector would saturate, where a cast wraps.
template <typename T>
HWY_INLINE bool floatsToBytes(const float* from, T* to) {
  const Floats x = hn::LoadU(Tag(), from);
  hn::StoreU(hn::DemoteTo(Narrow<T>(), hn::ConvertTo(IntTag(), x)), Narrow<T>(), to);
  return hn::AllTrue(Tag(), hn::And(hn::Ge(x, all(std::numeric_limits<T>::min())),
                                    hn::Le(x, all(std::numeric_limits<T>::max()))));
}

HWY_INLINE bool floatsToInt32(const float* from, std::int32_t* to) {
  const Floats x = hn::LoadU(Tag(), from);
  hn::StoreU(hn::ConvertTo(IntTag(), x), IntTag(), to);
  return hn::AllTrue(Tag(), hn::Lt(hn::Abs(x), all(0x1p31F)));
}

Loop findCast(DType from, DType to) {
  using enum DType;
  using hwy::bfloat16_t, hwy::float16_t, std::int32_t, std::int8_t, std::uint8_t;
  // Without the processor's own instructions, Highway takes no care of infinities or of rounding.
  constexpr bool kHasHalves = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
  if (from == Float16 && to == Float32 && kHasHalves)
    return cast<float16_t, float, Float16, Float32, halvesToFloats>;
  if (from == Float32 && to == Float16 && kHasHalves)
    return cast<float, float16_t, Float32, Float16, floatsToFloat16>;
  if (from == BFloat16 && to == Float32)
    return cast<bfloat16_t, float, BFloat16, Float32, halvesToFloats>;
  if (from == Float32 && to == BFloat16)
    return cast<float, std::uint16_t, Float32, BFloat16, floatsToBFloat16>;
  if (from == Int32 && to == Float32) return cast<int32_t, float, Int32, Float32, integersToFloats>;
  if (from == Int8 && to == Float32) return cast<int8_t, float, Int8, Float32, integersToFloats>;
  if (from == Float32 && to == Int32) return cast<float, int32_t, Float32, Int32, floatsToInt32>;
  if ((from == UInt8 || from == Bool) && to == Float32)
    return cast<uint8_t, float, UInt8, Float32, integersToFloats>;
  if (from == Float32 && to == Int8) return cast<float, int8_t, Float32, Int8, floatsToBytes>;
  if (from == Float32 && to == UInt8) return cast<float, uint8_t, Float32, UInt8, floatsToBytes>;
  return nullptr;
}

// The compiler turns these plain loops into vectors. A bool is a byte to them, which it needs for
// that.

template <typename T, typename Result, typename Operation>
void plain(void* result, const void* first, const void* second, const void* /*third*/,
           std::size_t count) {
  const auto *a = static_cast<const T*>(first), *b = static_cast<const T*>(second);
  for (std::size_t at = 0; at < count; ++at) {
    if constexpr (std::is_invocable_v<Operation, T>) {
      static_cast<Result*>(result)[at] = static_cast<Result>(Operation()(a[at]));
    } else {
      static_cast<Result*>(result)[at] = static_cast<Result>(Operation()(a[at], b[at]));
    }
  }
}

template <typename Word>
void select(void* result, const void* condition, const void* first, const void* second,
            std::size_t count) {
  for (std::size_t at = 0; at < count; ++at) {
    Word yes, no;
    hwy::CopyBytes<sizeof(Word)>(static_cast<const Word*>(first) + at, &yes);
    hwy::CopyBytes<sizeof(Word)>(static_cast<const Word*>(second) + at, &no);
    no ^= (yes ^ no) & (Word{0} - static_cast<const std::uint8_t*>(condition)[at]);
    hwy::CopyBytes<sizeof(Word)>(&no, static_cast<Word*>(result) + at);
  }
}

template <typename T>
Loop findPlainOver(Opcode opcode) {
  using enum Opcode;
  using Byte = std::uint8_t;
  using Word = hwy::MakeUnsigned<T>;
  constexpr bool kIsWhole = std::is_integral_v<T>;
  switch (opcode) {
    case Equal: return plain<T, Byte, std::equal_to<>>;
    case Less: return plain<T, Byte, std::less<>>;
    case LessOrEqual: return plain<T, Byte, std::less_equal<>>;
    case Greater: return plain<T, Byte, std::greater<>>;
    case GreaterOrEqual: return plain<T, Byte, std::greater_equal<>>;
    case Where: return select<Word>;
    case Add: return kIsWhole ? plain<Word, Word, std::plus<>> : nullptr;
    case Sub: return kIsWhole ? plain<Word, Word, std::minus<>> : nullptr;
    case Mul: return kIsWhole ? plain<Word, Word, std::multiplies<>> : nullptr;
    default: return nullptr;
  }
}

Loop findPlain(Opcode opcode, DType type) {
  using Byte = std::uint8_t;
  using Word = std::uint32_t;
  if (opcode == Opcode::And) return plain<Byte, Byte, std::bit_and<>>;
  if (opcode == Opcode::Or) return plain<Byte, Byte, std::bit_or<>>;
  if (opcode == Opcode::Xor) return plain<Byte, Byte, std::bit_xor<>>;
  if (opcode == Opcode::Not) return plain<Byte, Byte, std::logical_not<>>;
  if (opcode == Opcode::BitwiseNot && sizeOf(type) == 4) return plain<Word, Word, std::bit_not<>>;
  return type == DType::Float32 ? findPlainOver<float>(opcode)
         : type == DType::Int32 ? findPlainOver<std::int32_t>(opcode)
         : type == DType::Int64 ? findPlainOver<std::int64_t>(opcode)
                                : nullptr;
}

void addToDoubles(void* totals, const void* row, const void* /*second*/, const void* /*third*/,
                  std::size_t count) {
  for (std::size_t at = 0; at < count; ++at)
    static_cast<double*>(totals)[at] += static_cast<const float*>(row)[at];
}

Loop findSumming() { return addToDoubles; }

float soften(const Scores& scores, float& most) {
  const auto [values, mask, count, scale, softcap] = scores;
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag), whole = count - count % lanes;
  // In the last vector, the lanes beyond the scores are masked.
  std::array<float, hn::MaxLanes(Tag())> last;
  if (count > whole) {
    last.fill(kNever);
    for (std::size_t at = whole; at < count; ++at) last[at - whole] = mask ? mask[at] : 0;
  }

  Floats largest = all(most), sums = all(0);
  for (std::size_t at = 0; at < count; at += lanes) {
    Floats x = mul(hn::LoadU(tag, values + at), all(scale));
    if (softcap > 0) x = mul(vectorTanh(divide(x, all(softcap))), all(softcap));
    if (at == whole)
      x = add(hn::IfThenElseZero(hn::FirstN(tag, count - whole), x), hn::LoadU(tag, last.data()));
    if (mask && at < whole) x = add(x, hn::LoadU(tag, mask + at));
    hn::StoreU(x, tag, values + at);
    largest = hn::Max(x, largest);  // a NaN makes the sum one, whatever becomes of this
  }
  most = hn::GetLane(hn::MaxOfLanes(tag, largest));
  const Floats reference = all(most == kNever ? 0 : most);
  for (std::size_t at = 0; at < count; at += lanes) {
    // Beside the largest weight, which is 1, a subnormal one would only slow the products down.
    const Floats x = sub(hn::LoadU(tag, values + at), reference);
    const Exponential parts = exponential<127>(atLeast(x, -87));
    const Floats weight =
        ifLess(x, all(-87), all(0), mulAdd(parts.small, parts.power, parts.power));
    hn::StoreU(weight, tag, values + at);
    sums = add(sums, weight);
  }
  return hn::GetLane(hn::SumOfLanes(tag, sums));
}

Soften findSoften() { return soften; }

const char* targetName() { return hwy::TargetName(HWY_TARGET); }

}  // namespace nom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nom::kernels {

HWY_EXPORT(findLoop);
HWY_EXPORT(targetName);

HWY_EXPORT(findCast);
HWY_EXPORT(findPlain);
HWY_EXPORT(findSumming);
HWY_EXPORT(findSoften);

Loop quickestLoop(Opcode opcode, DType operand, DType result) {
  const Loop simd = opcode == Opcode::Cast      ? HWY_DYNAMIC_DISPATCH(findCast)(operand, result)
                    : operand == DType::Float32 ? HWY_DYNAMIC_DISPATCH(findLoop)(opcode)
                                                : nullptr;
  if (simd) return simd;
  const Loop scalar = scalarLoop(opcode, operand, result),
             plain = HWY_DYNAMIC_DISPATCH(findPlain)(opcode, operand);
  return plain ? plain : scalar;
}

Loop summingLoop() { return HWY_DYNAMIC_DISPATCH(findSumming)(); }

Soften softenLoop() { return HWY_DYNAMIC_DISPATCH(findSoften)(); }

std::string simdTargetName() { return HWY_DYNAMIC_DISPATCH(targetName)(); }

}  // namespace nom::kernels
#endif
