#include "ScalarLoops.h"

#include "ScalarMath.h"
#include "nomnigraph/Internal/Dispatch.h"

namespace nom::kernels {
namespace {

using Types = repr::OpDef::Types;

template <typename T>
constexpr bool isAmong(Types types) {
  constexpr DType kType = dtypeOf<T>();
  if (isHalf(kType)) return false;
  switch (types) {
    case Types::Numeric: return kType != DType::Bool;
    case Types::Floating: return isFloating(kType);
    case Types::Integral: return isIntegral(kType);
    case Types::Bool: return kType == DType::Bool;
    default: return true;
  }
}

template <typename T, int kArity, auto kFunction>
void map(void* result, const void* first, const void* second, const void* /*third*/,
         std::size_t count) {
  const auto* a = static_cast<const T*>(first);
  [[maybe_unused]] const auto* b = static_cast<const T*>(second);
  for (std::size_t index = 0; index < count; ++index) {
    if constexpr (kArity == 1) {
      static_cast<decltype(kFunction(*a))*>(result)[index] = kFunction(a[index]);
    } else {
      static_cast<decltype(kFunction(*a, *b))*>(result)[index] = kFunction(a[index], b[index]);
    }
  }
}

template <typename T>
void choose(void* result, const void* condition, const void* a, const void* b, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    static_cast<T*>(result)[index] =
        scalar::Where(static_cast<const bool*>(condition)[index], static_cast<const T*>(a)[index],
                      static_cast<const T*>(b)[index]);
  }
}

template <typename To, typename From>
To convert(From value) {
  const auto widened = static_cast<ComputeType<From>>(value);
  if constexpr (kIsHalf<To>) {
    return To(static_cast<double>(widened));
  } else {
    return scalar::Cast<To>(widened);
  }
}

template <typename T>
Loop loopOver(Opcode opcode, DType result) {
  switch (opcode) {
    case Opcode::Cast:
      return dispatch(result, []<typename To>() -> Loop { return map<T, 1, convert<To, T>>; });
    case Opcode::Where: return choose<T>;
#define NOM_SCALAR_OP(name, arity, types, ...)                                     \
  case Opcode::name:                                                               \
    if constexpr (isAmong<T>(Types::types)) return map<T, arity, scalar::name<T>>; \
    break;
#include "nomnigraph/Internal/ScalarOps.inc"
#undef NOM_SCALAR_OP
    default: break;
  }
  return nullptr;
}

}  // namespace

Loop scalarLoop(Opcode opcode, DType operand, DType result) {
  const Loop loop = dispatch(operand, [&]<typename T>() { return loopOver<T>(opcode, result); });
  if (!loop) fail("{} is not defined for the type {}", nameOf(opcode), toString(operand));
  return loop;
}

}  // namespace nom::kernels
