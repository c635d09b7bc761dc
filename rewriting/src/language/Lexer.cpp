#include "Lexer.h"

#include <fmt/core.h>

#include <array>

namespace nom::rules::detail {
namespace {

// Terms are walked recursively, and this bounds their depth.
constexpr std::size_t kMostTokens = 1000;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text()) {}

  std::vector<std::vector<Token>> statements() {
    std::vector<std::vector<Token>> all;
    while (skipSpace()) {
      if (at_ == 0 || text_[at_ - 1] == '\n') all.emplace_back();
      if (all.empty()) source_.failAt(at_, "a statement starts in the first column");
      if (all.back().size() == kMostTokens) {
        source_.failAt(at_,
                       fmt::format("a statement can have at most {} words and signs", kMostTokens));
      }
      all.back().push_back(next());
    }
    for (std::vector<Token>& tokens : all) {
      tokens.push_back({Token::Kind::End, "", tokens.back().offset + tokens.back().text.size()});
    }
    return all;
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool take(std::string_view expected) {
    const bool found = text_.substr(at_).starts_with(expected);
    if (found) at_ += expected.size();
    return found;
  }
  void skipWord() {
    while (isLetter(peek()) || isDigit(peek())) ++at_;
  }
  void skipDigits() {
    while (isDigit(peek())) ++at_;
  }

  /// Returns whether anything is left.
  bool skipSpace() {
    while (at_ < text_.size()) {
      if (peek() == '#') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (!take(" ") && !take("\n") && !take("\t") && !take("\f")) {
        return true;
      }
    }
    return false;
  }

  Token next() {
    const std::size_t start = at_;
    const Token::Kind kind = scan();
    return {kind, text_.substr(start, at_ - start), start};
  }

  Token::Kind scan() {
    if (isLetter(peek())) return scanName();
    if (peek() == '$' && isLetter(peek(1)) && take("$")) {
      skipWord();
      return Token::Kind::Name;
    }
    if (isDigit(peek()) || (peek() == '.' && isDigit(peek(1)))) return scanNumber();
    if (peek() == '"' || peek() == '\'') return scanString();
    for (const std::string_view sign : {"...", "**", "=>", "==", "!=", "<=", ">="}) {
      if (take(sign)) return Token::Kind::Sign;
    }
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kSlips{{
        {"->", "write '=>' between a pattern and its result"},

        {"//", "a comment starts with '#'"},
        {"&&", "write 'and'"},
        {"||", "write 'or' in a guard, and '|' between patterns"},
    }};
    for (const auto& [slip, advice] : kSlips) {
      if (text_.substr(at_).starts_with(slip)) source_.failAt(at_, advice);
    }
    if (std::string_view("()[],:=+-*/|@~<>").find(peek()) == std::string_view::npos) {
      source_.failAt(at_,
                     static_cast<unsigned char>(peek()) < 0x80
                         ? "this character has no meaning in a rule"
                         : "outside comments and strings a rule is ASCII; retype this character");
    }
    ++at_;
    return Token::Kind::Sign;
  }

  /// A word, or a word with its domain: com.acme::Silu.
  Token::Kind scanName() {
    skipWord();
    const std::size_t wordEnd = at_;
    while (peek() == '.' && (isLetter(peek(1)) || isDigit(peek(1)))) {
      ++at_;
      skipWord();
    }
    if (take("::")) {
      if (!isLetter(peek())) source_.failAt(at_, "expected an operator's name after '::'");
      skipWord();
    } else if (at_ != wordEnd) {
      source_.failAt(text_.rfind('.', at_ - 1), "write '::' between a domain and its operator");
    }
    return Token::Kind::Name;
  }

  Token::Kind scanNumber() {
    skipDigits();
    if (peek() == '.' && peek(1) != '.') ++at_;
    skipDigits();
    const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && isDigit(peek(1 + sign))) {
      at_ += 1 + sign;
      skipDigits();
    }
    if (isLetter(peek()))
      source_.failAt(at_, "a number cannot run into a name; a product needs '*'");
    return Token::Kind::Number;
  }

  Token::Kind scanString() {
    const std::size_t end = text_.find_first_of(std::string{peek(), '\n'}, at_ + 1);
    if (end == std::string_view::npos || text_[end] != peek()) {
      source_.failAt(at_, "this string is not closed on its line");
    }
    at_ = end + 1;
    return Token::Kind::String;
  }

  const Source& source_;
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<std::vector<Token>> tokenize(const Source& source) {
  return Lexer(source).statements();
}

}  // namespace nom::rules::detail
