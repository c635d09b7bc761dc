#include "Npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::npy {
namespace {

using enum DType;
constexpr std::array<std::pair<std::string_view, DType>, 12> kCodes{{
    {"f2", Float16},
    {"f4", Float32},
    {"f8", Float64},
    {"b1", Bool},
    {"i1", Int8},
    {"i2", Int16},
    {"i4", Int32},
    {"i8", Int64},
    {"u1", UInt8},
    {"u2", UInt16},
    {"u4", UInt32},
    {"u8", UInt64},
}};

/// The text after `'key':` in the header, which is a Python dictionary.
std::string_view valueOf(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start =
      colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) fail("its header lacks '{}'", key);
  return header.substr(start);
}

Shape parseShape(std::string_view text) {
  const std::size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) fail("its header has no shape");
  Shape shape;
  for (const char *at = text.data() + 1, *end = text.data() + close; at != end;) {
    if (*at == ',' || *at == ' ' || *at == 'L') {
      ++at;
      continue;
    }
    const auto [after, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc()) fail("{} is no shape", text.substr(0, close + 1));
    at = after;
  }
  return shape;
}

TensorData fromFortranOrder(const TensorData& stored) {
  TensorData result = TensorData::allocate(stored.dtype(), stored.shape());
  const std::size_t width = sizeOf(stored.dtype());
  for (std::int64_t from = 0; from < stored.size(); ++from) {
    std::int64_t to = 0, rest = from;
    for (const std::int64_t size : stored.shape()) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(result.mutableBytes() + static_cast<std::size_t>(to) * width,
                stored.bytes().data() + static_cast<std::size_t>(from) * width, width);
  }
  return result;
}

struct Header {
  DType dtype;
  Shape shape;
  bool isBigEndian, isFortran;
};

/// Leaves the elements in `bytes`.
Header takeHeader(std::string_view& bytes) {
  const auto take = [&](std::size_t count) {
    if (bytes.size() < count) fail("it is truncated in its header");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const char version = take(kMagic.size() + 2)[kMagic.size()];
  if (version < 1 || version > 3) fail("version {} of the .npy format is not known", int{version});
  std::uint32_t length = 0;
  const std::string_view lengthBytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  const std::string_view header = take(length);

  std::string_view code = valueOf(header, "descr").substr(1);
  code = code.substr(0, code.find_first_of("'\""));
  const auto* const row = std::ranges::find_if(
      kCodes, [&](const auto& each) { return !code.empty() && code.substr(1) == each.first; });
  if (row == kCodes.end()) fail("its elements ('{}') are not plain numbers or booleans", code);
  return {row->second, parseShape(valueOf(header, "shape")), code.front() == '>',
          valueOf(header, "fortran_order").starts_with("True")};
}

}  // namespace

std::size_t declaredLength(std::string_view bytes) {
  std::string_view elements = bytes;
  const Header header = takeHeader(elements);
  return bytes.size() - elements.size() +
         static_cast<std::size_t>(elementCount(header.shape)) * sizeOf(header.dtype);
}

TensorData decode(std::string_view bytes) {
  const Header header = takeHeader(bytes);
  TensorData tensor =
      TensorData::copyOf(header.dtype, header.shape, std::as_bytes(std::span(bytes)));
  const std::size_t width = sizeOf(tensor.dtype());
  for (std::byte *at = tensor.mutableBytes(), *end = at + bytes.size(); at != end; at += width) {
    if (header.isBigEndian) std::reverse(at, at + width);
    if (tensor.dtype() == Bool && *at != std::byte{0}) *at = std::byte{1};
  }
  return header.isFortran ? fromFortranOrder(tensor) : tensor;
}

std::string encodeHeader(const TensorData& tensor) {
  const auto* const row =
      std::ranges::find(kCodes, tensor.dtype(), &decltype(kCodes)::value_type::second);
  if (row == kCodes.end()) fail("NumPy has no type {}; write a .pb file", toString(tensor.dtype()));
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", row->first,
                  join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  // The data starts at a multiple of 64.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(header.size() & 0xff) +
         static_cast<char>(header.size() >> 8) + header;
}

}  // namespace nom::npy
