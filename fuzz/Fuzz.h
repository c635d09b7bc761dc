// What the fuzz targets share. A reader may refuse its input with an Error; any other exception, a
// crash or a hang is a finding. So is a text or a file of our own that cannot be read again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "nomnigraph/Support/Error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace nom::fuzz {

inline std::string_view charsOf(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

template <typename Work>
auto unlessRefused(const Work& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace nom::fuzz
