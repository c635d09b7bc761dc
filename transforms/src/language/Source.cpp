#include "Source.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"

namespace nom::rules::detail {
namespace {

std::size_t lineNumber(std::string_view text, std::size_t offset) {
  std::size_t line = 1;
  for (std::size_t at = 0; at < std::min(offset, text.size()); ++at) {
    // LF, CRLF and a lone CR each end one line.
    if (text[at] == '\n' || (text[at] == '\r' && !text.substr(at).starts_with("\r\n"))) ++line;
  }
  return line;
}

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

Source::Source(std::string_view text, std::string name) : text_(text), name_(std::move(name)) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) {
    fail("{}: the file is in UTF-16; save it as UTF-8", name_);
  }
  if (text_.find('\0') != std::string_view::npos) {
    fail("{}: the file holds zero bytes, so it is binary or in UTF-16; rules are UTF-8 text",
         name_);
  }
}

std::string Source::placeOf(std::size_t offset) const {
  return text_.empty() ? name_ : fmt::format("{}:{}", name_, lineNumber(text_, offset));
}

void Source::failAt(std::size_t offset, std::string_view message) const {
  if (text_.empty()) fail("{}: {}", name_, message);
  offset = std::min(offset, text_.size());
  const std::size_t start = text_.substr(0, offset).find_last_of("\r\n") + 1;  // npos + 1 is 0
  const std::string_view line = text_.substr(start, text_.find_first_of("\r\n", offset) - start);
  std::string indent;
  for (const char byte : text_.substr(start, offset - start)) {
    if (!continuesCharacter(byte)) indent += byte == '\t' ? '\t' : ' ';
  }
  fail("{}:{}: {}\n{:>5} | {}\n      | {}^", placeOf(offset), indent.size() + 1, message,
       lineNumber(text_, offset), line, indent);
}

}  // namespace nom::rules::detail
