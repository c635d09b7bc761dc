#include "nomnigraph/Internal/PlainText.h"

#include <iconv.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace {

constexpr std::string_view kSpaces =
    "\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000";
// The last is the byte-order mark, which joining two files leaves in the middle.
constexpr std::string_view kWithoutWidth = "\u200b\u200e\u200f\u2060\ufeff";

bool isAscii(char c) { return (c & 0x80) == 0; }

/// The character that `text` starts with, if that is UTF-8.
std::string_view firstCharacter(std::string_view text) {
  return text.substr(0, std::max(1, std::countl_one(static_cast<unsigned char>(text.front()))));
}

bool isAmong(std::string_view characters, std::string_view character) {
  return characters.find(character) != std::string_view::npos;
}

std::string fromUtf16(std::string bytes, std::string_view fileName) {
  std::string text(2 * bytes.size(), '\0');
  char *in = bytes.data(), *out = text.data();
  std::size_t inLeft = bytes.size(), outLeft = text.size();
  const std::unique_ptr<void, int (*)(iconv_t)> decoder(iconv_open("UTF-8", "UTF-16"), iconv_close);
  if (iconv(decoder.get(), &in, &inLeft, &out, &outLeft) == SIZE_MAX)
    fail("{}: the file is in UTF-16, and damaged or cut short; save it as UTF-8", fileName);
  return {text.data(), out};
}

/// Follows where strings and comments are. Both end with their line at the latest.
class Quoting {
 public:
  bool isInside() const { return closer_ != 0; }

  void pass(char c) {
    if (c == '\n' || (c == closer_ && !isEscaped_)) {
      closer_ = 0;
    } else if (closer_ == 0 && (c == '"' || c == '\'' || c == '#')) {
      closer_ = c == '#' ? '\n' : c;
    }
    isEscaped_ = c == '\\' && !isEscaped_;
  }

 private:
  char closer_ = 0;
  bool isEscaped_ = false;
};

}  // namespace

bool hasUtf16Mark(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string plainText(std::string_view bytes, std::string_view fileName) {
  const std::string decoded = hasUtf16Mark(bytes) ? fromUtf16(std::string(bytes), fileName) : "";
  std::string_view rest = hasUtf16Mark(bytes) ? decoded : bytes;
  if (rest.find('\0') != std::string_view::npos) {
    fail(
        "{}: the file holds zero bytes, so it is binary, in UTF-32, or in UTF-16 without a "
        "byte-order mark; save it as UTF-8",
        fileName);
  }
  std::string text;
  text.reserve(rest.size());
  for (Quoting quoting; !rest.empty();) {
    if (isAscii(rest.front()) || quoting.isInside()) {
      text += rest.front() == '\r' ? '\n' : rest.front();
      quoting.pass(text.back());
      rest.remove_prefix(rest.front() == '\r' && rest.starts_with("\r\n") ? 2 : 1);
      continue;
    }
    const std::string_view character = firstCharacter(rest);
    if (printable(character) != character) {
      fail("{}:{}: the byte {:#x} is no printable UTF-8; save the file as UTF-8", fileName,
           std::ranges::count(text, '\n') + 1, static_cast<unsigned char>(rest.front()));
    }
    if (!isAmong(kWithoutWidth, character)) text += isAmong(kSpaces, character) ? " " : character;
    rest.remove_prefix(character.size());
  }
  return text;
}

bool isPlainWord(std::string_view word) {
  return printable(word) == word &&
         (std::ranges::all_of(word, isAscii) || plainText(word, "") == word);
}

}  // namespace nom
