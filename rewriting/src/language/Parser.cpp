#include "Parser.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <ranges>

#include "Lexer.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;
using Signs = std::initializer_list<std::pair<std::string_view, const char*>>;

constexpr int kDeepestBrackets = 64;
constexpr std::size_t kMostTerms = 1000;

bool isKeyword(std::string_view word) {
  return word == "if" || word == "where" || word == "given" || word == "and" || word == "or" ||
         word == "not";
}

Term combined(Kind kind, std::string text, std::size_t offset, std::vector<Term> arguments) {
  return {.kind = kind,
          .text = std::move(text),
          .arguments = std::move(arguments),
          .isInfix = kind == Kind::Call,
          .offset = offset};
}

std::vector<Term> pairOf(Term a, Term b) {
  std::vector<Term> both;
  both.push_back(std::move(a));
  both.push_back(std::move(b));
  return both;
}

std::size_t sizeOf(const Term& term) {
  std::size_t size = 1;
  for (const Term& each : term.arguments) size += sizeOf(each);
  return size;
}

void substitute(Term& term, const std::string& name, const Term& meaning) {
  if (term.kind != Kind::Name || term.text != name) {
    for (Term& each : term.arguments) substitute(each, name, meaning);
    return;
  }
  std::string label = std::move(term.label);
  term = meaning;
  term.label = std::move(label);
}

/// Parses one statement.
class Parser {
 public:
  Parser(const Source& source, const std::vector<Token>& tokens)
      : source_(source), tokens_(tokens) {}

  void parseInto(Statements& statements) {
    const bool isApprox = take("approx");
    if (take("rule")) {
      statements.rules.push_back(rule());
      statements.rules.back().rule.info.isApprox = isApprox;
    } else if (isApprox) {
      expected("'rule' after 'approx'");
    } else if (take("op")) {
      statements.definitions.push_back(definition());
    } else if (take("grad")) {
      statements.gradients.push_back(gradient());
    } else {
      const std::string hint =
          didYouMean(peek().text, std::vector<std::string>{"rule", "approx", "op", "grad"});
      source_.failAt(
          peek().offset,
          "expected 'rule', 'approx rule', 'op' or 'grad'" +
              (hint.empty() ? "; indent this line if it continues the one above" : hint));
    }
    if (peek().kind != Token::Kind::End) expected("the end of the statement");
  }

 private:
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  bool take(std::string_view text) {
    const bool found = peek().text == text;
    if (found) ++at_;
    return found;
  }
  [[noreturn]] void expected(std::string_view what) const {
    const std::string found = peek().kind == Token::Kind::End
                                  ? "the statement ends; a line that continues it must be indented"
                                  : fmt::format("found '{}'", peek().text);
    source_.failAt(peek().offset, fmt::format("expected {}, but {}", what, found));
  }
  void need(std::string_view text, std::string_view what) {
    if (!take(text)) expected(what);
  }

  Term name(std::string_view what) {
    const Token& token = peek();
    if (token.kind != Token::Kind::Name || isKeyword(token.text)) expected(what);
    ++at_;
    return {.kind = token.text == "_" ? Kind::Wildcard : Kind::Name,
            .text = std::string(token.text),
            .offset = token.offset};
  }

  StatementInfo infoFor(std::string statementName) const {
    const std::size_t start = tokens_.front().offset;
    std::string text(source_.text().substr(start, tokens_.back().offset - start));
    std::erase(text, '\r');
    return {std::move(statementName), source_.placeOf(start), std::move(text)};
  }

  ParsedRule rule() {
    ParsedRule parsed{.offset = peek().offset};
    RuleDef& result = parsed.rule;
    result.info = infoFor(name("the rule's name").text);
    need(":", "':' after the rule's name, as in `rule my_name: Neg(Neg(x)) => x`");
    result.roots = list();
    need("=>", "'=>' and the result");
    result.results = list();
    while (take("where")) std::ranges::move(list(), std::back_inserter(result.wheres));
    if (take("if")) result.guard.push_back(expression());
    if (peek().text == "where") source_.failAt(peek().offset, "'where' goes before 'if'");
    return parsed;
  }

  ParsedDefinition definition() {
    if (peek().kind != Token::Kind::Name || peek(1).text != "(") {
      expected("a name and parameters, as in `op acme::Swish(x) = x * Sigmoid(x)`");
    }
    ParsedDefinition parsed{.head = primary()};
    parsed.info = infoFor(parsed.head.text);
    need("=", "'=' and the operator's body");
    parsed.results = list();
    return parsed;
  }

  Gradient gradient() {
    Gradient parsed{.info = infoFor(name("the gradient's name").text)};
    need(":", "':' after the name");
    const std::size_t offset = peek().offset;
    const bool hasBrackets = take("(");
    std::vector<Term> parts = namesOrList("a name for the result, as in `z = x / y`");
    if (hasBrackets) need(")", "')'");
    need("=", "'=' and the operator");
    parts.insert(parts.begin(), expression());
    parsed.pattern = combined(Kind::Bind, "", offset, std::move(parts));
    need("given", "'given' and a name for the result's gradient");
    parsed.cotangents = namesOrList("a name for the result's gradient");
    need("=>", "'=>' and the operands' gradients");
    for (bool more = true; more; more = take(",")) {
      const Term operand = name("an operand's name, as in `x: dz / y`");
      need(":", "':' and the operand's gradient");
      parsed.entries.push_back(expression());
      parsed.entries.back().label = operand.text;
    }
    if (take("where")) shorthands(parsed.entries);
    if (take("if")) parsed.guard.push_back(expression());
    return parsed;
  }

  /// `n = term, ...`: each is written out in the entries and in the shorthands after it.
  void shorthands(std::vector<Term>& entries) {
    std::vector<std::pair<Term, Term>> all;
    for (bool more = true; more; more = take(",")) {
      Term shorthand = name("a name, as in `where n = x * x`");
      need("=", "'=' and what the name stands for");
      all.emplace_back(std::move(shorthand), expression());
    }
    for (const auto& [shorthand, meaning] : all | std::views::reverse) {
      std::size_t size = 0;
      for (Term& entry : entries) {
        substitute(entry, shorthand.text, meaning);
        size += sizeOf(entry);
      }
      if (size > kMostTerms) {
        source_.failAt(shorthand.offset,
                       fmt::format("written out, the entries have over {} parts", kMostTerms));
      }
    }
  }

  std::vector<Term> namesOrList(std::string_view what) {
    std::vector<Term> all = names(what);
    if (all.size() == 1 && take("...")) all.front().kind = Kind::Rest;
    return all;
  }

  std::vector<Term> names(std::string_view what) {
    std::vector<Term> all;
    for (bool more = true; more; more = take(",")) all.push_back(name(what));
    return all;
  }

  std::vector<Term> list() {
    std::vector<Term> all;
    for (bool more = true; more; more = take(",")) all.push_back(expression());
    return all;
  }

  // Expressions, from the loosest binding to the tightest.

  Term expression() {
    if (depth_++ > kDeepestBrackets) {
      source_.failAt(peek().offset,
                     fmt::format("brackets nest more than {} deep", kDeepestBrackets));
    }
    Term term = disjunction();
    if (peek().text == "|") {
      const std::size_t offset = peek().offset;
      term = combined(Kind::Either, "", offset, {term});
      while (take("|")) term.arguments.push_back(disjunction());
    }
    --depth_;
    return term;
  }

  Term leftToRight(Signs signs, Term (Parser::*operand)()) {
    Term term = (this->*operand)();
    while (true) {
      const auto* const sign = std::ranges::find(signs, peek().text, &Signs::value_type::first);
      if (sign == signs.end()) return term;
      const std::size_t offset = tokens_[at_++].offset;
      Term right = (this->*operand)();
      term = combined(Kind::Call, sign->second, offset, pairOf(std::move(term), std::move(right)));
    }
  }

  Term disjunction() { return leftToRight({{"or", "or"}}, &Parser::conjunction); }
  Term conjunction() { return leftToRight({{"and", "and"}}, &Parser::negation); }
  Term negation() {
    const std::size_t offset = peek().offset;
    return take("not") ? combined(Kind::Call, "not", offset, {negation()}) : comparison();
  }
  Term comparison() {
    return leftToRight(
        {{"==", "=="}, {"!=", "!="}, {"<", "<"}, {"<=", "<="}, {">", ">"}, {">=", ">="}},
        &Parser::sum);
  }
  Term sum() { return leftToRight({{"+", "Add"}, {"-", "Sub"}}, &Parser::product); }
  Term product() { return leftToRight({{"*", "Mul"}, {"/", "Div"}}, &Parser::unary); }

  Term unary() {
    const std::size_t offset = peek().offset;
    if (take("~")) {
      Term term = unary();
      if (term.kind != Kind::Number) source_.failAt(offset, "'~' goes before a number");
      term.number.isApproximate = true;
      return term;
    }
    if (!take("-")) return binding();
    Term term = unary();
    if (term.kind != Kind::Number) return combined(Kind::Call, "Neg", offset, {term});
    term.number.value = -term.number.value;
    term.number.integer = -term.number.integer;
    term.offset = offset;
    return term;
  }

  Term binding() {
    const std::size_t offset = peek().offset;
    const bool isTuple = peek().text == "(" && peek(2).text == ",";
    if (!isTuple && peek(1).text != "@") return primary();
    if (isTuple) ++at_;
    std::vector<Term> parts =
        isTuple ? names("a name for a result") : std::vector{name("a name before '@'")};
    if (isTuple) need(")", "')' after the names of the results");
    need("@", "'@' and the operator that has these results");
    parts.insert(parts.begin(), primary());
    return combined(Kind::Bind, "", offset, std::move(parts));
  }

  Term primary() {
    const Token& token = peek();
    if (token.kind == Token::Kind::Number || token.text == "inf" || token.text == "nan")
      return number();
    if (token.kind == Token::Kind::String) {
      ++at_;
      return {.kind = Kind::String,
              .text = std::string(token.text.substr(1, token.text.size() - 2)),
              .offset = token.offset};
    }
    if (take("(")) {
      Term inner = expression();
      need(")", "')'");
      return inner;
    }
    if (take("[")) {
      Term items =
          combined(Kind::List, "", token.offset, peek().text == "]" ? std::vector<Term>() : list());
      need("]", "',' or ']'");
      return items;
    }
    Term term = name("an operator, a name or a number");
    if (take("...")) term.kind = Kind::Rest;
    if (term.kind == Kind::Name && take("(")) arguments(term);
    return term;
  }

  void arguments(Term& call) {
    call.kind = Kind::Call;
    for (bool more = peek().text != ")"; more; more = take(",")) {
      if (take("...")) {
        call.isOpen = true;
        return need(")", "')', as '...' comes last");
      }
      const std::size_t offset = peek().offset;
      const bool isLabelled = peek(1).text == "=";
      const std::string label = isLabelled ? name("an attribute's name").text : "";
      if (isLabelled) ++at_;
      Term& argument = call.arguments.emplace_back(expression());
      if (argument.kind == Kind::Name && argument.text == "None" && !isLabelled)
        argument.kind = Kind::Absent;
      argument.label = label;
      if (isLabelled) argument.offset = offset;
    }
    need(")", fmt::format("',' or the ')' that closes {}", call.text));
  }

  Term number() {
    const Token& token = tokens_[at_++];
    Term term{.kind = Kind::Number, .offset = token.offset};
    Number& parsed = term.number;
    if (std::from_chars(token.text.begin(), token.text.end(), parsed.value).ec != std::errc()) {
      source_.failAt(token.offset, "this number is out of range");
    }
    const auto [end, error] = std::from_chars(token.text.begin(), token.text.end(), parsed.integer);
    parsed.isInteger = error == std::errc() && end == token.text.end();
    return term;
  }

  const Source& source_;
  const std::vector<Token>& tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Statements parseStatements(const Source& source) {
  Statements statements;
  for (const std::vector<Token>& tokens : tokenize(source))
    Parser(source, tokens).parseInto(statements);
  return statements;
}

}  // namespace nom::rules::detail
