#include "Source.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/PlainText.h"

namespace nom::rules::detail {
namespace {

std::size_t lineNumber(std::string_view text, std::size_t offset) {
  return static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n')) + 1;
}

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

Source::Source(std::string_view text, std::string name)
    : text_(plainText(text, name)), name_(std::move(name)) {}

std::string Source::placeOf(std::size_t offset) const {
  return text_.empty() ? name_ : fmt::format("{}:{}", name_, lineNumber(text_, offset));
}

void Source::failAt(std::size_t offset, std::string_view message) const {
  if (text_.empty()) fail("{}: {}", name_, message);
  offset = std::min(offset, text_.size());
  const std::size_t start = text().substr(0, offset).rfind('\n') + 1;  // npos + 1 is 0
  const std::string_view line = text().substr(start, text_.find('\n', offset) - start);
  std::string indent;
  for (const char byte : text().substr(start, offset - start)) {
    if (!continuesCharacter(byte)) indent += byte == '\t' ? '\t' : ' ';
  }
  fail("{}:{}: {}\n{:>5} | {}\n      | {}^", placeOf(offset), indent.size() + 1, message,
       lineNumber(text_, offset), line, indent);
}

}  // namespace nom::rules::detail
