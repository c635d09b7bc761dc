// From text to the tokens of each statement.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "Source.h"

namespace nom::rules::detail {

struct Token {
  enum class Kind : std::uint8_t { Name, Number, String, Sign, End };
  Kind kind;
  std::string_view text;
  std::size_t offset;
};

/// One list for each statement, which starts in the first column. Each list ends with an End.
std::vector<std::vector<Token>> tokenize(const Source& source);

}  // namespace nom::rules::detail
