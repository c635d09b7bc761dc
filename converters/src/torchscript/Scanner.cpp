#include "Scanner.h"

#include <algorithm>

#include "nomnigraph/Internal/PlainText.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::torchscript {
namespace {

constexpr std::string_view kSpace = " \t\r\n\f\v";
constexpr std::string_view kEscaped = "\a\b\f\n\r\t\v\\\"'", kEscapes = "abfnrtv\\\"'";
constexpr std::size_t kNone = std::string_view::npos;

bool isDigit(char c) { return c >= '0' && c <= '9'; }

std::size_t wordLength(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const char c = text[length];
    const std::string_view two = text.substr(length, 2);
    const bool isLetter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
    if (two == "::") {
      length += 2;
    } else if (isLetter || isDigit(c) || c == '_' || c == '.' || c == '/' ||
               (c == '-' && two != "->")) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

std::string_view trimEnd(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

std::string_view Scanner::advance(std::size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

const char* Scanner::place() {
  while (true) {
    advance(rest_.find_first_not_of(kSpace));
    if (!rest_.starts_with('#')) return rest_.data();
    restOfLine();
  }
}

bool Scanner::atEnd() {
  place();
  return rest_.empty();
}

bool Scanner::sees(std::string_view start) { return !atEnd() && rest_.starts_with(start); }

bool Scanner::take(std::string_view start) { return !atEnd() && takeAdjacent(start); }

bool Scanner::takeAdjacent(std::string_view start) {
  return rest_.starts_with(start) && !advance(start.size()).empty();
}

void Scanner::expect(std::string_view start) {
  if (!take(start)) failExpecting(fmt::format("'{}'", start));
}

std::string_view Scanner::word() {
  place();
  return advance(wordLength(rest_));
}

bool Scanner::takeWord(std::string_view wanted) {
  return sees(wanted) && wordLength(rest_) == wanted.size() && take(wanted);
}

std::size_t Scanner::quotedLength() const {
  for (std::size_t at = 1; at < rest_.size() && rest_[at] != '\n'; ++at) {
    if (rest_[at] == '"') return at + 1;
    if (rest_[at] == '\\') ++at;
  }
  throw SyntaxError(startOf(rest_), "this string has no end");
}

std::string Scanner::quoted() {
  if (!sees("\"")) failExpecting("a string");
  const std::string_view whole = advance(quotedLength());
  std::string text;
  text.reserve(whole.size());
  for (std::size_t at = 1; at + 1 < whole.size(); ++at) {
    if (whole[at] != '\\') {
      text += whole[at];
    } else if (const std::size_t escape = kEscapes.find(whole[++at]); escape != kNone) {
      text += kEscaped[escape];
    } else {
      const std::string_view digits = whole.substr(at, 3);
      if (digits.size() != 3 || digits.find_first_not_of("01234567") != kNone || digits[0] > '3') {
        throw SyntaxError(&whole[at - 1], "this is no escape; write a byte in octal, as in \\033");
      }
      text +=
          static_cast<char>((digits[0] - '0') << 6 | (digits[1] - '0') << 3 | (digits[2] - '0'));
      at += 2;
    }
  }
  return text;
}

std::string Scanner::name(std::string_view what) {
  if (sees("\"")) return quoted();
  const std::string_view text = word();
  if (text.empty()) failExpecting(what);
  return std::string(text);
}

std::string_view Scanner::balanced(std::string_view stops) {
  constexpr std::string_view kOpening = "([{", kClosing = ")]}";
  const char* start = place();
  std::string awaited;
  while (!rest_.empty()) {
    const char c = rest_.front();
    if (awaited.empty() && stops.find(c) != kNone) return trimEnd(since(start));
    if (const std::size_t bracket = kOpening.find(c); bracket != kNone) {
      awaited += kClosing[bracket];
    } else if (kClosing.find(c) != kNone) {
      if (!awaited.ends_with(c)) break;
      awaited.pop_back();
    } else if (c == '%') {
      break;  // the next value: a bracket was left open
    } else if (c == '#') {
      throw SyntaxError(rest_.data(), "a comment cannot stand here; a '#' must be in quotes");
    }
    advance(c == '"' ? quotedLength() : 1);
  }
  failExpecting(fmt::format("'{}'", awaited.empty() ? stops.back() : awaited.back()));
}

std::string_view Scanner::restOfLine() { return trimEnd(advance(rest_.find_first_of("\r\n"))); }

void Scanner::failExpecting(std::string_view what) {
  constexpr std::size_t kLongestShown = 40;
  const char* at = place();
  const std::size_t length = std::clamp<std::size_t>(wordLength(rest_), 1, kLongestShown);
  const std::string found =
      rest_.empty() ? "the end" : fmt::format("'{}'", printable(rest_.substr(0, length)));
  throw SyntaxError(at, fmt::format("expected {}, but found {}", what, found));
}

bool isWord(std::string_view text) {
  return !text.empty() && wordLength(text) == text.size() && isPlainWord(text);
}

bool isDigits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, isDigit); }

std::string quote(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (const std::size_t escape = kEscaped.find(c); escape != kNone) {
      out += {'\\', kEscapes[escape]};
    } else if (c >= ' ' && c <= '~') {
      out += c;
    } else {
      out += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    }
  }
  return out + '"';
}

std::string tidy(std::string_view text, Comments comments) {
  std::string out;
  bool inString = false, isEscaped = false, inComment = false;
  for (const char c : text) {
    // On one line, a comment would hide all that follows it.
    inComment = (c == '#' && !inString && comments == Comments::Drop) ||
                (inComment && c != '\n' && c != '\r');
    if (inComment) continue;
    if (inString || kSpace.find(c) == kNone) {
      out += c;
    } else if (!out.ends_with(' ')) {
      out += ' ';
    }
    if (c == '"' && !isEscaped) inString = !inString;
    isEscaped = c == '\\' && !isEscaped;
  }
  return out;
}

}  // namespace nom::torchscript
