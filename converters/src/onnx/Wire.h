// Protobuf fields over protozero, with the checks that it leaves to assertions.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "Schema.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::onnx {

/// Walks the fields of one message. Throws an Error where the bytes are no such thing.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  Tag tag() const { return tag_; }
  /// The whole field, with its tag: what to keep in order to write it back.
  std::string_view raw() const { return raw_; }

  std::string_view bytes() const;
  std::int64_t integer() const;
  /// For a repeated field, which may be packed or not.
  void forEachInteger(FunctionRef<void(std::int64_t)> visit) const;
  /// The little-endian bytes of one or more floats or doubles.
  std::string_view fixed(std::size_t width) const;

 private:
  [[noreturn]] void failType() const;

  protozero::pbf_reader reader_;
  Tag tag_ = 0;
  protozero::pbf_wire_type type_{};
  std::uint64_t integer_ = 0;
  std::string_view payload_, raw_;
};

/// The last value of a string or message field, or "".
std::string_view findBytes(std::string_view message, Tag tag);

void putBytes(std::string& out, Tag tag, std::string_view bytes);
void putInteger(std::string& out, Tag tag, std::int64_t value);
void putFloat(std::string& out, Tag tag, float value);
/// The start of a field whose `size` bytes are written separately.
void putHeader(std::string& out, Tag tag, std::size_t size);

}  // namespace nom::onnx
