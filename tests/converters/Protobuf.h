// Models are encoded by hand, so that the reader is not tested by the writer alone.
#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>

#include "support/Modules.h"

namespace nom::test {

inline std::string field(std::uint32_t tag, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(tag, bytes);
  return out;
}
inline std::string number(std::uint32_t tag, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(tag, value);
  return out;
}
inline std::string node(const std::string& op, const Names& inputs, const std::string& output,
                        const std::string& more = "") {
  std::string message;
  for (const std::string& input : inputs) message += field(1, input);
  return field(1, message + field(2, output) + field(4, op) + more);
}
/// A graph from x to y, both f32[2].
inline std::string model(const std::string& body, int opset = 20) {
  const std::string pair = field(2, field(1, number(1, 1) + field(2, field(1, number(1, 2)))));
  const std::string graph =
      body + field(2, "g") + field(11, field(1, "x") + pair) + field(12, field(1, "y") + pair);
  return number(1, 10) + field(8, number(2, opset)) + field(7, graph);
}
inline std::string weight(const std::string& data, std::int64_t size = 2) {
  return field(5, number(1, size) + number(2, 1) + field(8, "w") + data);
}
inline std::string external(const std::string& location) {
  return field(13, field(1, "location") + field(2, location)) + number(14, 1);
}
inline std::string bytesOf(const TensorData& data) {
  return {reinterpret_cast<const char*>(data.bytes().data()), data.bytes().size()};
}

}  // namespace nom::test
