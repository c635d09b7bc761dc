#include "nomnigraph/Internal/Term.h"

#include <cmath>
#include <map>

#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;

std::string asWritten(const std::string& name) { return name.substr(0, name.find('#')); }

std::string asOperand(const Term& term) {
  const bool needsBrackets = term.isInfix || term.kind == Kind::Either;
  return needsBrackets ? "(" + toString(term) + ")" : toString(term);
}

std::string infix(const Term& term) {
  static const std::map<std::string, std::string> kSigns{
      {"Add", "+"}, {"Sub", "-"}, {"Mul", "*"}, {"Div", "/"}, {"Neg", "-"}, {"not", "not "}};
  const auto found = kSigns.find(term.text);
  const std::string& sign = found == kSigns.end() ? term.text : found->second;
  if (term.arguments.size() == 1) return sign + asOperand(term.arguments[0]);
  return join(term.arguments, " " + sign + " ", asOperand);
}

std::string call(const Term& term) {
  std::vector<std::string> shown;
  for (const auto* list : {&term.arguments, &term.attributes}) {
    for (const Term& each : *list) {
      if (each.kind == Kind::Absent) continue;
      shown.push_back((each.label.empty() ? "" : each.label + "=") + toString(each));
    }
  }
  if (!term.others.empty() || term.isOpen)
    shown.push_back(term.others.empty() ? "..." : toString(term.others[0]));
  return asWritten(term.text) + "(" + join(shown, ", ") + ")";
}

}  // namespace

void forEachTerm(const Term& term, FunctionRef<void(const Term&)> visit) {
  visit(term);
  for (const Term& each : term.arguments) forEachTerm(each, visit);
  for (const Term& each : term.attributes) forEachTerm(each, visit);
}

std::string toString(const Term& term) {
  const auto show = [](const Term& each) { return toString(each); };
  switch (term.kind) {
    case Kind::Name: return asWritten(term.text);
    case Kind::Others: return "**" + asWritten(term.text);
    case Kind::Wildcard: return "_";
    case Kind::Rest: return asWritten(term.text) + "...";
    case Kind::String: return '"' + term.text + '"';
    case Kind::List: return "[" + join(term.arguments, ", ", show) + "]";
    case Kind::Either: return join(term.arguments, " | ", show);
    case Kind::Absent: return "nothing";
    case Kind::Number: {
      const Number& number = term.number;
      const bool isWhole = number.isInteger && !(number.integer == 0 && std::signbit(number.value));
      return (number.isApproximate ? "~" : "") +
             (isWhole ? std::to_string(number.integer) : fmt::format("{}", number.value));
    }
    case Kind::Bind: {
      if (term.arguments[1].text.starts_with('#')) return asOperand(term.arguments[0]);
      const std::string names = join(std::span(term.arguments).subspan(1), ", ", show);
      return (term.arguments.size() > 2 ? "(" + names + ")" : names) + " @ " +
             asOperand(term.arguments[0]);
    }
    default: return term.isInfix ? infix(term) : call(term);
  }
}

}  // namespace nom::rules::detail
