#include "Wire.h"

#include <bit>

#include "nomnigraph/Internal/Fail.h"

static_assert(std::endian::native == std::endian::little, "weights are used as they are mapped");

namespace nom::onnx {
namespace {

using protozero::pbf_wire_type;

template <typename Work>
auto translatingErrors(const Work& work) {
  try {
    return work();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("it ends in the middle of a field: the file is truncated or damaged");
  } catch (const protozero::exception&) {
    fail("it is damaged, or not an ONNX file: its bytes are not protobuf fields");
  }
}

}  // namespace

bool Fields::next() {
  return translatingErrors([&] {
    const char* start = reader_.data().data();
    if (!reader_.next()) return false;
    tag_ = reader_.tag();
    type_ = reader_.wire_type();
    const char* payload = reader_.data().data();
    if (type_ == pbf_wire_type::varint) {
      integer_ = reader_.get_uint64();
    } else {
      // protozero would cut a length down to 32 bits without a word.
      if (type_ == pbf_wire_type::length_delimited &&
          protozero::decode_varint(&payload, payload + reader_.length()) > UINT32_MAX) {
        throw protozero::end_of_buffer_exception();
      }
      reader_.skip();
    }
    payload_ = {payload, reader_.data().data()};
    raw_ = {start, reader_.data().data()};
    return true;
  });
}

std::string_view Fields::bytes() const {
  if (type_ != pbf_wire_type::length_delimited) failType();
  return payload_;
}

std::int64_t Fields::integer() const {
  if (type_ != pbf_wire_type::varint) failType();
  return static_cast<std::int64_t>(integer_);
}

void Fields::forEachInteger(FunctionRef<void(std::int64_t)> visit) const {
  if (type_ == pbf_wire_type::varint) return visit(integer());
  const char* at = bytes().data();
  const char* end = at + payload_.size();
  translatingErrors([&] {
    while (at != end) visit(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
  });
}

std::string_view Fields::fixed(std::size_t width) const {
  if (type_ == pbf_wire_type::varint || payload_.size() % width != 0) failType();
  return payload_;
}

void Fields::failType() const {
  fail("it is damaged, or not an ONNX file: a field {} has the wrong encoding", tag_);
}

std::string_view findBytes(std::string_view message, Tag tag) {
  std::string_view found;
  for (Fields field(message); field.next();) {
    if (field.tag() == tag) found = field.bytes();
  }
  return found;
}

void putBytes(std::string& out, Tag tag, std::string_view bytes) {
  putHeader(out, tag, bytes.size());
  out += bytes;
}

void putInteger(std::string& out, Tag tag, std::int64_t value) {
  protozero::pbf_writer(out).add_int64(tag, value);
}

void putFloat(std::string& out, Tag tag, float value) {
  protozero::pbf_writer(out).add_float(tag, value);
}

void putHeader(std::string& out, Tag tag, std::size_t size) {
  protozero::add_varint_to_buffer(&out,
                                  tag << 3 | static_cast<Tag>(pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&out, size);
}

}  // namespace nom::onnx
