#include "Literals.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "Types.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::torchscript {
namespace {

using namespace repr;
using Words = std::vector<std::string_view>;

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string toBase64(std::span<const std::byte> bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  std::size_t at = 0;
  std::uint32_t bits = 0, count = 0;
  for (const std::byte byte : bytes) {
    bits = bits << 8 | std::to_integer<std::uint32_t>(byte);
    for (count += 8; count >= 6; count -= 6) text[at++] = kBase64[bits >> (count - 6) & 63];
  }
  if (count > 0) text[at] = kBase64[bits << (6 - count) & 63];
  return text;
}

std::string fromBase64(std::string_view text) {
  std::array<int, 256> values{};
  values.fill(-1);
  for (int value = 0; const char c : kBase64) values[static_cast<unsigned char>(c)] = value++;
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  std::uint32_t bits = 0, count = 0;
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    const int value = values[static_cast<unsigned char>(c)];
    if (value < 0) fail("the bytes of a tensor must be in Base64");
    bits = bits << 6 | static_cast<std::uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

template <typename T>
T numberFrom(std::string_view word) {
  T value{};
  const char* end = startOf(word) + word.size();
  const auto result = std::from_chars(startOf(word), end, value);
  if (result.ec == std::errc() && result.ptr == end) return value;
  throw SyntaxError(startOf(word), fmt::format("'{}' is no number of the type {}", printable(word),
                                               toString(dtypeOf<T>())));
}

bool isInteger(std::string_view word) { return isDigits(word.substr(word.starts_with('-'))); }

std::string_view readNumber(Scanner& in) {
  const char* start = in.place();
  const std::string_view word = in.word();
  if (word.empty()) in.failExpecting("a value");
  if (in.takeAdjacent("+")) in.word();
  if (word == "True" || word == "False") return word == "True" ? "1" : "0";
  return in.since(start);
}

Words readNumbers(Scanner& in, std::string_view closing) {
  Words words;
  if (in.take(closing)) return words;
  do {
    words.push_back(readNumber(in));
  } while (in.take(","));
  in.expect(closing);
  return words;
}

Shape shapeOf(const Type& type) {
  const std::optional<Shape> shape = type.staticShape();
  if (!shape || type.dtype() == DType::Unknown) {
    fail("a tensor needs an element type and sizes, as in Float(2){{1., 2.}}");
  }
  return *shape;
}

TensorData tensorOf(const Type& type, const Words& words) {
  const Shape shape = shapeOf(type);
  if (elementCount(shape) != std::ssize(words)) {
    fail("{} has {} elements, not {}", spell(type), elementCount(shape), words.size());
  }
  return dispatch(type.dtype(), [&]<typename T>() {
    TensorData data = TensorData::allocate(type.dtype(), shape);
    std::ranges::transform(words, data.mutableValues<T>().begin(), [](std::string_view word) {
      if constexpr (std::is_same_v<T, bool>) {
        return numberFrom<std::int64_t>(word) != 0;
      } else {
        return static_cast<T>(numberFrom<ComputeType<T>>(word));
      }
    });
    return data;
  });
}

/// After its "{".
TensorData readTensor(Scanner& in, const Type& type) {
  if (!in.sees("\"")) return tensorOf(type, readNumbers(in, "}"));
  const auto bytes = std::make_shared<std::string>(fromBase64(in.quoted()));
  in.expect("}");
  return {type.dtype(), shapeOf(type), std::as_bytes(std::span(*bytes)), bytes};
}

/// PyTorch's "1 2 3 [ CPULongType{3} ]". It rounds all but whole numbers to a few digits.
TensorData readTable(Scanner& in, const Type& type) {
  Words words;
  while (!in.take("[")) {
    if (!isInteger(words.emplace_back(readNumber(in)))) fail("its elements were rounded in print");
  }
  in.balanced("]");
  in.expect("]");
  return tensorOf(type, words);
}

/// After its "[".
AttributeValue readList(Scanner& in) {
  if (in.sees("\"")) {
    Strings texts{in.quoted()};
    while (in.take(",")) texts.push_back(in.quoted());
    in.expect("]");
    return texts;
  }
  const Words words = readNumbers(in, "]");
  const auto all = [&]<typename T>(std::vector<T> numbers) {
    std::ranges::transform(words, std::back_inserter(numbers), numberFrom<T>);
    return AttributeValue(std::move(numbers));
  };
  return std::ranges::all_of(words, isInteger) ? all(Ints()) : all(Floats());
}

/// After the word "annotate", by which PyTorch gives an empty list a type.
AttributeValue readEmptyList(Scanner& in) {
  for (const char* part : {"(", "List", "["}) in.expect(part);
  const std::string_view element = in.word();
  for (const char* part : {"]", ",", "[", "]", ")"}) in.expect(part);
  if (element == "int") return Ints();
  if (element == "float") return Floats();
  if (element == "str") return Strings();
  fail("a list holds int, float or str");
}

AttributeValue readValue(Scanner& in, std::string_view text, const Type& resultType) {
  if (in.sees("\"")) return in.quoted();
  if (in.take("[")) return readList(in);
  if (in.take("{")) return readTensor(in, resultType);
  if (in.takeWord("annotate")) return readEmptyList(in);
  if (text.ends_with(']')) return readTable(in, resultType);
  if (text.ends_with('}')) {
    const Type type = readType(in).type;
    in.expect("{");
    return readTensor(in, type);
  }
  const std::string_view word = readNumber(in);
  if (isInteger(word)) return numberFrom<std::int64_t>(word);
  return numberFrom<double>(word);
}

/// The shortest spelling that reads back the same, and not as an integer.
template <typename T>
std::string spellNumber(T value) {
  std::string text = fmt::format("{}", value);
  return std::is_floating_point_v<T> && isInteger(text) ? text + "." : text;
}

struct Spell {
  bool asFloat32;

  std::string operator()(std::monostate /*none*/) const { fail("an attribute has no value"); }
  std::string operator()(const AttributeRef& ref) const {
    fail("the attribute @{} has a meaning only inside a function", ref.name);
  }
  std::string operator()(std::int64_t value) const { return spellNumber(value); }
  std::string operator()(double value) const {
    return asFloat32 ? spellNumber(static_cast<float>(value)) : spellNumber(value);
  }
  std::string operator()(const std::string& text) const { return quote(text); }
  std::string operator()(const TensorData& data) const {
    return spell(Type::of(data)) + spellElements(data);
  }
  template <typename T>
  std::string operator()(const std::vector<T>& items) const {
    if (!items.empty() || std::is_integral_v<T>) return "[" + join(items, ", ", *this) + "]";
    return fmt::format("annotate(List[{}], [])", std::is_floating_point_v<T> ? "float" : "str");
  }
};

}  // namespace

Attribute readLiteral(std::string_view text, const Type& resultType) {
  Scanner in(text);
  Attribute attribute;
  try {
    if (in.takeWord("opaque")) {
      in.expect("(");
      attribute.preserved = in.quoted();
      in.expect(")");
    } else {
      attribute.value = readValue(in, text, resultType);
    }
  } catch (const SyntaxError&) {
    throw;
  } catch (const Error& error) {
    throw SyntaxError(startOf(text), error.what());
  }
  if (!in.atEnd()) in.failExpecting("',' or ']'");
  return attribute;
}

std::string spell(const AttributeValue& value, bool asFloat32) {
  return std::visit(Spell{asFloat32}, value);
}

bool isShort(const TensorData& data) {
  constexpr std::int64_t kMostNumbers = 16;
  // Only its bytes tell one NaN from another.
  return isComputable(data.dtype()) && data.size() <= kMostNumbers &&
         std::ranges::none_of(data.toDoubles(), [](double value) { return std::isnan(value); });
}

std::string spellElements(const TensorData& data) {
  if (!isShort(data)) return "{\"" + toBase64(data.bytes()) + "\"}";
  std::vector<std::string> words;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    if (isFloating(data.dtype())) {
      words.push_back(Spell{data.dtype() != DType::Float64}(data.doubleAt(index)));
    } else if (data.dtype() == DType::UInt64) {
      words.push_back(spellNumber(data.aligned().values<std::uint64_t>()[index]));
    } else {
      words.push_back(spellNumber(data.intAt(index)));
    }
  }
  return "{" + join(words, ", ") + "}";
}

}  // namespace nom::torchscript
