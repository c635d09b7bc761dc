#include "Types.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "nomnigraph/Internal/Text.h"

namespace nom::torchscript {
namespace {

// Indexed by ONNX's numbers, with PyTorch's names where it has one. Stored text depends on them.
constexpr std::array<std::string_view, 27> kNames{"Tensor",
                                                  "Float",
                                                  "Byte",
                                                  "Char",
                                                  "UInt16",
                                                  "Short",
                                                  "Int",
                                                  "Long",
                                                  "String",
                                                  "Bool",
                                                  "Half",
                                                  "Double",
                                                  "UInt32",
                                                  "UInt64",
                                                  "ComplexFloat",
                                                  "ComplexDouble",
                                                  "BFloat16",
                                                  "Float8_e4m3fn",
                                                  "Float8_e4m3fnuz",
                                                  "Float8_e5m2",
                                                  "Float8_e5m2fnuz",
                                                  "UInt4",
                                                  "Int4",
                                                  "Float4_e2m1",
                                                  "Float8_e8m0fnu",
                                                  "UInt2",
                                                  "Int2"};
constexpr std::string_view kByNumber = "OnnxType";

template <typename T>
std::optional<T> wholeNumber(std::string_view text) {
  T value{};
  if (!isDigits(text)) return std::nullopt;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::optional<DType> dtypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<DType>(found - kNames.begin());
  if (!name.starts_with(kByNumber)) return std::nullopt;
  const auto number = wholeNumber<std::uint8_t>(name.substr(kByNumber.size()));
  return number ? std::optional(static_cast<DType>(*number)) : std::nullopt;
}

bool startsLikeNumber(std::string_view word) {
  return word.starts_with('-') || isDigits(word.substr(0, 1));
}

Dim readDim(Scanner& in) {
  if (in.take("*")) return {};
  if (in.sees("\"")) return Dim::named(in.quoted());
  const char* place = in.place();
  const std::string word = in.name("a size");
  if (!startsLikeNumber(word)) return in.sees("(") ? Dim() : Dim::named(word);  // SS(-2)
  if (const auto size = wholeNumber<std::int64_t>(word)) return *size;
  throw SyntaxError(place, fmt::format("'{}' is no size", printable(word)));
}

Dims readDims(Scanner& in, bool& needsScript) {
  Dims dims;
  if (in.take(")")) return dims;
  do {
    const char* place = in.place();
    const Dim dim = readDim(in);
    if (!in.sees("=")) dims.push_back(dim);
    if (dims.size() > kMaxRank) {
      throw SyntaxError(place, fmt::format("a rank is at most {}", kMaxRank));
    }
    // `device=cpu`, and the strides of older releases: `3:4`, `3!`.
    if (in.sees("=") || in.sees(":") || in.sees("!") || in.sees("(")) {
      in.balanced(",)");
      needsScript = true;
    }
  } while (in.take(","));
  in.expect(")");
  return dims;
}

Type typeOfNumber(std::string_view name) {
  if (name == "int" || name == "SymInt") return {DType::Int64, {}};
  if (name == "float") return {DType::Float64, {}};
  return name == "bool" ? Type(DType::Bool, {}) : Type();
}

}  // namespace

TypeSyntax readType(Scanner& in) {
  const char* start = in.place();
  const std::string_view name = in.word();
  if (name.empty() && !in.sees("(")) in.failExpecting("a type");
  const std::optional<DType> dtype = dtypeNamed(name);
  TypeSyntax result{.needsScript = !dtype};
  if (!dtype) {
    result.type = typeOfNumber(name);
    for (const std::string_view brackets : {"()", "<>"}) {
      if (!in.takeAdjacent(brackets.substr(0, 1))) continue;
      in.balanced(brackets.substr(1));
      in.expect(brackets.substr(1));
    }
  } else if (in.takeAdjacent("(")) {
    result.type = Type(*dtype, readDims(in, result.needsScript));
  } else if (*dtype != DType::Unknown) {
    result.type = Type(*dtype);
  }
  for (bool isFirst = true;; isFirst = false) {
    const bool isList = in.takeAdjacent("[]");
    if (!isList && !in.takeAdjacent("?")) break;
    if (isList && isFirst && dtype) {
      result.type = Type::sequenceOf(*dtype);
    } else if (isList && isFirst && result.type.hasRank()) {
      result.type = Type(result.type.dtype(), {Dim()});
    } else {
      result = {.needsScript = true};
    }
  }
  result.text = tidy(in.since(start));
  return result;
}

std::string spell(const Type& type) {
  const auto number = static_cast<std::size_t>(type.dtype());
  std::string name =
      number < kNames.size() ? std::string(kNames[number]) : fmt::format("{}{}", kByNumber, number);
  if (type.kind() == Type::Kind::Sequence) return name + "[]";
  if (!type.hasRank()) return name;
  // An expression in named sizes is left out: reading works it out again.
  const auto spellDim = [](const Dim& dim) -> std::string {
    if (dim.constant().value_or(-1) >= 0) return toString(dim);
    const std::optional<std::string> own = dim.name();
    if (!own) return "*";
    return isWord(*own) && !startsLikeNumber(*own) ? *own : quote(*own);
  };
  return fmt::format("{}({})", name, join(type.dims(), ", ", spellDim));
}

}  // namespace nom::torchscript
