#include "cpu/SimdLoops.h"

#include <algorithm>
#include <array>
#include <bit>

#include "nomnigraph/Internal/Cpu.h"

// AVX-512 stays off until these loops have been tested with it.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_AVX3 | HWY_AVX3_DL)

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/SimdLoops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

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

template <Opcode kOpcode>
HWY_INLINE Floats compute(Floats a, [[maybe_unused]] Floats b) {
  using enum Opcode;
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
    case Exp: return map<Exp, 1>;
    case Log: return map<Log, 1>;
    case Tanh: return map<Tanh, 1>;
    case Erf: return map<Erf, 1>;
    case Sigmoid: return map<Sigmoid, 1>;
    case Softplus: return map<Softplus, 1>;
    default: return nullptr;
  }
}

const char* targetName() { return hwy::TargetName(HWY_TARGET); }

}  // namespace nom::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nom::kernels {

HWY_EXPORT(findLoop);
HWY_EXPORT(targetName);

Loop simdLoop(Opcode opcode) { return HWY_DYNAMIC_DISPATCH(findLoop)(opcode); }

std::string simdTargetName() { return HWY_DYNAMIC_DISPATCH(targetName)(); }

}  // namespace nom::kernels
#endif
