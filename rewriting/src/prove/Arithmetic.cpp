#include "Arithmetic.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace nom::rules::proof {
namespace {

using Spellings = std::map<std::string, const char*, std::less<>>;

/// The bits of the exponent and of the significand.
const char* floatFormat(DType dtype) {
  return dtype == DType::Float16    ? "5 11"
         : dtype == DType::BFloat16 ? "8 8"
         : dtype == DType::Float32  ? "8 24"
                                    : "11 53";
}

std::string toFloat(DType dtype) { return fmt::format("(_ to_fp {})", floatFormat(dtype)); }

Smt bitsFor(DType dtype, std::uint64_t bits) {
  return fmt::format("#x{:0{}x}", bits, 2 * sizeOf(dtype));
}

/// The shortest decimal that is this double, so that 0.1 is a tenth.
Smt realFor(double value) {
  if (!std::isfinite(value)) throw Untranslatable("the reals have no infinity and no NaN");
  std::array<char, 400> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(),
                                                std::abs(value), std::chars_format::fixed)
                                      .ptr);
  if (text.find('.') == std::string::npos) text += ".0";
  return value < 0 ? smt("-", {text}) : text;
}

std::optional<Smt> spelled(const Spellings& spellings, const std::string& name,
                           const std::vector<Smt>& operands) {
  const auto found = spellings.find(name);
  return found == spellings.end() ? std::nullopt : std::optional(smt(found->second, operands));
}

std::optional<Smt> onIntegers(const std::string& name, DType dtype,
                              const std::vector<Smt>& operands) {
  static const Spellings kSpellings{{"Add", "bvadd"},        {"Sub", "bvsub"},
                                    {"Mul", "bvmul"},        {"Neg", "bvneg"},
                                    {"BitwiseAnd", "bvand"}, {"BitwiseOr", "bvor"},
                                    {"BitwiseXor", "bvxor"}, {"BitwiseNot", "bvnot"}};
  const Smt zero = bitsFor(dtype, 0), &a = operands[0];
  if (name == "Div")
    return choice(smt("=", {operands[1], zero}), zero,
                  smt(isUnsigned(dtype) ? "bvudiv" : "bvsdiv", operands));
  if (name == "Abs")
    return isUnsigned(dtype) ? a : choice(smt("bvslt", {a, zero}), smt("bvneg", {a}), a);
  return spelled(kSpellings, name, operands);
}

// Sums, products, quotients and roots of 16-bit floats round the same by way of float32.
std::optional<Smt> onFloats(const std::string& name, const std::vector<Smt>& operands) {
  static const Spellings kSpellings{{"Add", "fp.add RNE"},
                                    {"Sub", "fp.sub RNE"},
                                    {"Mul", "fp.mul RNE"},
                                    {"Div", "fp.div RNE"},
                                    {"Sqrt", "fp.sqrt RNE"},
                                    {"Neg", "fp.neg"},
                                    {"Abs", "fp.abs"},
                                    {"Floor", "fp.roundToIntegral RTN"},
                                    {"Ceil", "fp.roundToIntegral RTP"},
                                    {"Round", "fp.roundToIntegral RNE"}};
  return spelled(kSpellings, name, operands);
}

}  // namespace

std::string Arithmetic::sortOf(DType dtype) const {
  return isFloating(dtype) && isExact_ ? fmt::format("(_ FloatingPoint {})", floatFormat(dtype))
                                       : storedSort(dtype);
}

std::string Arithmetic::storedSort(DType dtype) const {
  if (dtype == DType::Unknown) return "Int";
  return dtype == DType::Bool ? "Bool"
         : isReal(dtype)      ? "Real"
                              : fmt::format("(_ BitVec {})", bitsOf(dtype));
}

Smt Arithmetic::fromStored(DType dtype, const Smt& stored) const {
  return isFloating(dtype) && isExact_ ? smt(toFloat(dtype), {stored}) : stored;
}

TensorData Arithmetic::scalarFrom(DType dtype, const std::string& text) const {
  if (dtype == DType::Bool) return TensorData::scalar(dtype, text == "true" ? 1 : 0);
  if (text.starts_with("#x")) {
    const std::uint64_t bits = std::strtoull(text.c_str() + 2, nullptr, 16);
    return TensorData::copyOf(dtype, {}, std::as_bytes(std::span(&bits, 1)).first(sizeOf(dtype)));
  }
  const std::size_t start = text.starts_with("(- ") ? 3 : 0;
  double size = 0;
  std::from_chars(text.data() + start, text.data() + text.size(), size);
  return TensorData::scalar(isReal(dtype) ? dtype : DType::Float32, start == 0 ? size : -size);
}

Smt Arithmetic::literal(const TensorData& scalar, double written) const {
  const DType dtype = scalar.dtype();
  if (dtype == DType::Bool) return scalar.intAt(0) != 0 ? "true" : "false";
  if (isReal(dtype)) return realFor(written);
  std::uint64_t bits = 0;
  std::memcpy(&bits, scalar.bytes().data(), sizeOf(dtype));
  return fromStored(dtype, bitsFor(dtype, bits));
}

Smt Arithmetic::isNan(DType dtype, const Smt& x) const {
  return isFloating(dtype) && isExact_ ? smt("fp.isNaN", {x}) : "false";
}

std::optional<Smt> Arithmetic::compare(const std::string& name, DType dtype, const Smt& a,
                                       const Smt& b) const {
  if (name == "Greater") return compare("Less", dtype, b, a);
  if (name == "GreaterOrEqual") return compare("LessOrEqual", dtype, b, a);
  static const Spellings kReals{{"Equal", "="}, {"Less", "<"}, {"LessOrEqual", "<="}},
      kFloats{{"Equal", "fp.eq"}, {"Less", "fp.lt"}, {"LessOrEqual", "fp.leq"}},
      kSigned{{"Equal", "="}, {"Less", "bvslt"}, {"LessOrEqual", "bvsle"}},
      kUnsigned{{"Equal", "="}, {"Less", "bvult"}, {"LessOrEqual", "bvule"}};
  return spelled(isReal(dtype)       ? kReals
                 : isFloating(dtype) ? kFloats
                 : isUnsigned(dtype) ? kUnsigned
                                     : kSigned,
                 name, {a, b});
}

/// The original is finite, and the result has to be.
std::optional<Smt> Arithmetic::onReals(const std::string& name, const Smt& a, const Smt& b) {
  if (name == "Neg") return smt("-", {a});
  if (name == "Abs") return choice(smt("<", {a, "0.0"}), smt("-", {a}), a);
  if (name == "Div") script_.require(negated(smt("=", {b, "0.0"})));
  if (name != "Sqrt")
    return spelled({{"Add", "+"}, {"Sub", "-"}, {"Mul", "*"}, {"Div", "/"}}, name, {a, b});
  script_.require(smt(">=", {a, "0.0"}));
  return script_.defined("Real", "root of " + a, [&](const Smt& root) {
    return either(smt("<", {a, "0.0"}),
                  allOf({smt(">=", {root, "0.0"}), smt("=", {smt("*", {root, root}), a})}));
  });
}

std::optional<Smt> Arithmetic::apply(const std::string& name, DType dtype,
                                     const std::vector<Smt>& operands) {
  const Smt &a = operands.front(), &b = operands.back();
  if (name == "Where") return choice(a, operands[1], b);
  if (dtype == DType::Bool)
    return spelled({{"Not", "not"}, {"And", "and"}, {"Or", "or"}, {"Xor", "xor"}, {"Equal", "="}},
                   name, operands);
  if (std::optional<Smt> order = compare(name, dtype, a, b)) return order;
  if (name == "IsNaN") return isNan(dtype, a);
  const auto number = [&](double value) {
    return literal(TensorData::scalar(dtype, value), value);
  };
  const auto isLess = [&](const Smt& x, const Smt& y) {
    return compare("Less", dtype, x, y).value_or("");
  };
  if (name == "Max" || name == "Min")
    return choice(either(name == "Max" ? isLess(b, a) : isLess(a, b), isNan(dtype, a)), a, b);
  if (name == "Relu") return choice(isLess(a, number(0)), number(0), a);
  if (name == "Reciprocal") return apply("Div", dtype, {number(1), a});
  if (isReal(dtype)) return onReals(name, a, b);
  return isFloating(dtype) ? onFloats(name, operands) : onIntegers(name, dtype, operands);
}

Smt Arithmetic::cast(DType from, DType to, const Smt& x) {
  if (from == to || (isReal(from) && isReal(to))) return x;
  const auto number = [&](DType dtype, double value) {
    return literal(TensorData::scalar(dtype, value), value);
  };
  if (from == DType::Bool) return choice(x, number(to, 1), number(to, 0));
  if (to == DType::Bool) return negated(compare("Equal", from, x, number(from, 0)).value_or(""));
  if (isReal(from) || isReal(to))
    throw Untranslatable("a cast between integers and reals has no translation");
  if (isFloating(from) && isFloating(to)) return smt(toFloat(to), {"RNE", x});
  // Runtimes differ on floats that an integer cannot hold.
  if (isFloating(from))
    return smt(script_.unknown(sortOf(to), {sortOf(DType::Float64)}, "to " + toString(to)),
               {cast(from, DType::Float64, x)});
  if (isHalf(to)) return cast(DType::Float32, to, cast(from, DType::Float32, x));
  if (isFloating(to))
    return smt(fmt::format("(_ to_fp{} {})", isUnsigned(from) ? "_unsigned" : "", floatFormat(to)),
               {"RNE", x});
  if (bitsOf(to) <= bitsOf(from)) return smt(fmt::format("(_ extract {} 0)", bitsOf(to) - 1), {x});
  return smt(fmt::format("(_ {}_extend {})", isUnsigned(from) ? "zero" : "sign",
                         bitsOf(to) - bitsOf(from)),
             {x});
}

}  // namespace nom::rules::proof
