#include "Script.h"

#include <algorithm>
#include <charconv>

#include "nomnigraph/Internal/Text.h"

namespace nom::rules::proof {

Smt integer(std::int64_t value) {
  const std::string digits = std::to_string(value);
  return value < 0 ? "(- " + digits.substr(1) + ")" : digits;
}

std::optional<std::int64_t> knownInteger(const Smt& term) {
  const std::string digits = term.starts_with("(- ") ? "-" + term.substr(3, term.size() - 4) : term;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value)
                                                                      : std::nullopt;
}

Smt smt(std::string_view name, const std::vector<Smt>& arguments) {
  constexpr std::size_t kLongest = 1 << 18;
  Smt term = arguments.empty() ? Smt(name) : fmt::format("({} {})", name, join(arguments, " "));
  if (term.size() > kLongest) throw Untranslatable("it is too large");
  return term;
}

Smt allOf(std::vector<Smt> terms) {
  std::erase(terms, "true");
  if (std::ranges::count(terms, "false") > 0) return "false";
  return terms.empty() ? "true" : terms.size() == 1 ? terms[0] : smt("and", terms);
}

Smt negated(const Smt& term) {
  return term == "true" ? "false" : term == "false" ? "true" : smt("not", {term});
}

Smt either(const Smt& a, const Smt& b) { return negated(allOf({negated(a), negated(b)})); }

Smt choice(const Smt& condition, const Smt& yes, const Smt& no) {
  return condition == "true" || yes == no ? yes
         : condition == "false"           ? no
                                          : smt("ite", {condition, yes, no});
}

Smt binary(std::string_view sign, const Smt& a, const Smt& b) {
  const auto truth = [](bool holds) { return holds ? "true" : "false"; };
  const std::optional<std::int64_t> x = knownInteger(a), y = knownInteger(b);
  if (sign == "=" && (a == b || (x && y))) return truth(a == b);
  if (!x || !y) return smt(sign, {a, b});
  if (sign.starts_with('<')) return truth(*x < *y || (sign == "<=" && *x == *y));
  std::int64_t value = 0;
  const bool overflows = sign == "+"   ? __builtin_add_overflow(*x, *y, &value)
                         : sign == "-" ? __builtin_sub_overflow(*x, *y, &value)
                                       : __builtin_mul_overflow(*x, *y, &value);
  return overflows ? smt(sign, {a, b}) : integer(value);
}

Smt Script::unknown(const std::string& sort, const std::vector<std::string>& parameters,
                    const std::string& key) {
  const auto [entry, isNew] = names_.try_emplace(key.empty() ? std::to_string(count_) : "'" + key,
                                                 fmt::format("u{}", count_));
  ++count_;
  if (isNew)
    text_ += fmt::format("(declare-fun {} ({}) {})\n", entry->second, join(parameters, " "), sort);
  return entry->second;
}

Smt Script::defined(const std::string& sort, const std::string& key,
                    FunctionRef<Smt(const Smt&)> property) {
  Smt name = unknown(sort, {}, key);
  text_ += smt("assert", {property(name)});
  return name;
}

Smt Script::named(const std::string& sort, const Smt& term) {
  if (!term.starts_with('(')) return term;
  const auto [entry, isNew] = names_.try_emplace(term, fmt::format("t{}", count_++));
  if (isNew) text_ += fmt::format("(define-fun {} () {} {})\n", entry->second, sort, term);
  return entry->second;
}

void Script::require(const Smt& condition) {
  if (condition == "false") throw NoCase();
  if (isResult_) return obligations_.push_back(condition);
  if (condition != "true") text_ += fmt::format("(assert {})\n", condition);
}

}  // namespace nom::rules::proof
