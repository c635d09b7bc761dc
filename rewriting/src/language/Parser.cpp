#include "Parser.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>

#include "Lexer.h"
#include "Macros.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;
using Signs = std::initializer_list<std::pair<std::string_view, const char*>>;

constexpr int kDeepestBrackets = 64;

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

/// Parses one statement.
class Parser {
 public:
  Parser(const Source& source, const std::vector<Token>& tokens, bool hasResults)
      : source_(source), tokens_(tokens), hasResults_(hasResults) {}

  void parseInto(Statements& statements) {
    const bool isApprox = take("approx");
    if (take("rule")) {
      statements.rules.push_back(rule());
      statements.rules.back().rule.info.isApprox = isApprox;
    } else if (isApprox) {
      expected("'rule' after 'approx'");
    } else if (take("op")) {
      statements.definitions.push_back(definition());
    } else if (take("pattern")) {
      statements.patterns.push_back(namedPattern());
    } else if (take("allow")) {
      RuleDef& allowance = statements.allowances.emplace_back(RuleDef{infoFor("allow"), list()});
      if (take("if")) allowance.guard.push_back(expression());
    } else if (take("grad")) {
      statements.gradients.push_back(gradient());
    } else {
      const std::string hint =
          didYouMean(peek().text,
                     std::vector<std::string>{"rule", "approx", "pattern", "op", "grad", "allow"});
      source_.failAt(
          peek().offset,
          "expected 'rule', 'approx rule', 'pattern', 'allow', 'op' or 'grad'" +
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
    if (hasResults_) {
      need("=>", "'=>' and the result");
      result.results = list();
    }
    std::vector<Shorthand> lets;
    takeLets(lets);
    while (take("where")) std::ranges::move(list(), std::back_inserter(result.wheres));
    takeLets(lets);
    if (take("if")) result.guard.push_back(expression());
    takeLets(lets);
    if (peek().text == "where") source_.failAt(peek().offset, "'where' goes before 'if'");
    refuseNamedTwice(lets, partsOf({&result.roots, &result.wheres}));
    expandShorthands(std::move(lets), partsOf({&result.results, &result.guard}), true, source_);
    return parsed;
  }

  static std::vector<Term*> partsOf(std::initializer_list<std::vector<Term>*> lists) {
    std::vector<Term*> parts;
    for (std::vector<Term>* each : lists) {
      for (Term& term : *each) parts.push_back(&term);
    }
    return parts;
  }

  void takeLets(std::vector<Shorthand>& lets) {
    while (take("let")) std::ranges::move(shorthands("let m = Abs(x)"), std::back_inserter(lets));
  }

  void refuseNamedTwice(const std::vector<Shorthand>& lets,
                        const std::vector<Term*>& patterns) const {
    std::set<std::string> taken;
    for (const Term* pattern : patterns) {
      forEachTerm(*pattern, [&](const Term& each) {
        if (each.kind != Kind::Call && each.kind != Kind::String) taken.insert(each.text);
      });
    }
    for (const Shorthand& each : lets) {
      if (!taken.insert(each.name.text).second)
        source_.failAt(each.name.offset,
                       fmt::format("'{}' names something else already", each.name.text));
    }
  }

  ParsedPattern namedPattern() {
    if (peek().kind != Token::Kind::Name || peek(1).text != "(")
      expected("a name and parameters, as in `pattern square(v) = v * v | Pow(v, 2)`");
    ParsedPattern parsed{.head = primary()};
    parsed.info = infoFor(parsed.head.text);
    need("=", "'=' and the pattern");
    parsed.body = expression();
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
    std::vector<Shorthand> lets;
    takeLets(lets);
    refuseNamedTwice(lets, {&parsed.head});
    expandShorthands(std::move(lets), partsOf({&parsed.results}), true, source_);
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
    if (take("where"))
      expandShorthands(shorthands("where n = x * x"), partsOf({&parsed.entries}), false, source_);
    if (take("if")) parsed.guard.push_back(expression());
    return parsed;
  }

  std::vector<Shorthand> shorthands(std::string_view example) {
    std::vector<Shorthand> all;
    for (bool more = true; more; more = take(",")) {
      Term shorthand = name(fmt::format("a name, as in `{}`", example));
      need("=", "'=' and what the name stands for");
      all.push_back({std::move(shorthand), expression()});
    }
    return all;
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
      if (peek().text == "**") source_.failAt(peek().offset, "write a power as Pow(x, y)");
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
      if (take("**")) {
        call.arguments.push_back(name("a name for the other attributes, as in `**a`"));
        call.arguments.back().kind = Kind::Others;
        continue;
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
  bool hasResults_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Statements parseStatements(const Source& source, bool hasResults) {
  Statements statements;
  for (const std::vector<Token>& tokens : tokenize(source))
    Parser(source, tokens, hasResults).parseInto(statements);
  return statements;
}

}  // namespace nom::rules::detail
