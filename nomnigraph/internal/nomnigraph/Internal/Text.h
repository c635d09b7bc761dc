// Small helpers for messages.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace nom {

template <typename Range, typename Show = std::identity>
std::string join(const Range& items, std::string_view separator, Show show = {}) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += fmt::format("{}", std::invoke(show, item));
    first = false;
  }
  return text;
}

/// The text with U+FFFD for each byte that is no UTF-8, and each control character but a line feed
/// or a tab: safe for a terminal, for JSON and for XML.
std::string printable(std::string_view text);

/// With this many spaces before each line.
std::string indented(std::string_view text, std::size_t spaces);

/// "1 operand", "2 operands".
std::string plural(std::size_t count, std::string_view noun);

/// "512", "1.5 M".
std::string roughly(double count);

/// "512 B", "1.5 MiB".
std::string byteCount(std::size_t bytes);

/// "; did you mean 'Sigmoid'?" for the candidate nearest to `name`, or "" if none is near.
std::string didYouMean(std::string_view name, std::span<const std::string> candidates);

}  // namespace nom
