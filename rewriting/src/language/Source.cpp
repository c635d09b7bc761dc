#include "Source.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/PlainText.h"

namespace nom::rules::detail {
namespace {

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

Source::Source(std::string_view text, std::string name)
    : text_(plainText(text, name)), name_(std::move(name)) {
  for (std::size_t offset = 0; offset < text_.size(); ++offset) {
    if (text_[offset] == '\n') breaks_.push_back(offset);
  }
}

std::size_t Source::lineNumber(std::size_t offset) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(breaks_, offset) - breaks_.begin()) + 1;
}

std::string Source::placeOf(std::size_t offset) const {
  return text_.empty() ? name_ : fmt::format("{}:{}", name_, lineNumber(offset));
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
       lineNumber(offset), line, indent);
}

}  // namespace nom::rules::detail
