#include "Macros.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>

#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using Kind = Term::Kind;

constexpr std::size_t kMostParts = 1000;

std::size_t partsOf(const Term& term) {
  std::size_t size = 1;
  for (const Term& each : term.arguments) size += partsOf(each);
  return size;
}

std::size_t countName(const Term& term, const std::string& name) {
  std::size_t count = term.kind == Kind::Name && term.text == name ? 1 : 0;
  for (const Term& each : term.arguments) count += countName(each, name);
  return count;
}

void replaceTerm(Term& term, Term meaning) {
  meaning.label = std::move(term.label);
  // `let a = b` makes one value of two shorthands.
  meaning.sharing = term.sharing == 0 ? meaning.sharing : term.sharing;
  term = std::move(meaning);
}

void substitute(Term& term, const std::string& name, const Term& meaning) {
  if (term.kind == Kind::Name && term.text == name) return replaceTerm(term, meaning);
  for (Term& each : term.arguments) substitute(each, name, meaning);
}

/// Gives the names and marks of a body a suffix, and moves it to the place of its use.
void makeOwn(Term& term, const std::string& suffix, std::size_t offset,
             std::map<std::size_t, std::size_t>& marks, bool isAttribute) {
  term.offset = offset;
  isAttribute = isAttribute || !term.label.empty();
  const bool isName = term.kind == Kind::Name || term.kind == Kind::Rest ||
                      term.kind == Kind::Others || term.text.starts_with('$');
  if (isName && term.kind != Kind::String && term.text != "_" &&
      !(isAttribute && parseDType(term.text)))
    term.text += suffix;
  if (term.sharing != 0) term.sharing = marks.try_emplace(term.sharing, newSharing()).first->second;
  for (Term& each : term.arguments) makeOwn(each, suffix, offset, marks, isAttribute);
}

}  // namespace

std::size_t newSharing() {
  static std::atomic<std::size_t> last = 0;
  return ++last;
}

void expandPatterns(Term& term, const RuleSet& known, const Source& source) {
  for (Term& each : term.arguments) expandPatterns(each, known, source);
  const auto& patterns = Access::patterns(known);
  const auto found =
      std::ranges::find(patterns, term.text, [](const auto& each) { return each->info.name; });
  if (term.kind != Kind::Call || found == patterns.end()) return;
  const NamedPattern& pattern = **found;
  const auto isPlain = [](const Term& each) {
    return each.label.empty() && each.kind != Kind::Rest && each.kind != Kind::Others;
  };
  if (term.isOpen || term.arguments.size() != pattern.parameters.size() ||
      !std::ranges::all_of(term.arguments, isPlain))
    source.failAt(term.offset,
                  fmt::format("the pattern at {} is used as {}({})", pattern.info.place, term.text,
                              join(pattern.parameters, ", ")));

  const std::string suffix = fmt::format("#{}", newSharing());
  Term body = pattern.body;
  std::map<std::size_t, std::size_t> marks;
  makeOwn(body, suffix, term.offset, marks, false);
  for (std::size_t index = 0; Term & argument : term.arguments) {
    const std::string parameter = pattern.parameters[index++] + suffix;
    const std::size_t uses = countName(body, parameter);
    if (partsOf(body) + uses * partsOf(argument) > kMostParts)
      source.failAt(term.offset,
                    fmt::format("written out, this pattern has over {} parts", kMostParts));
    // A parameter is one value wherever it stands.
    if (uses > 1 && argument.kind == Kind::Wildcard) continue;
    if (uses > 1 && argument.sharing == 0) argument.sharing = newSharing();
    substitute(body, parameter, argument);
  }
  replaceTerm(term, std::move(body));
}

void expandShorthands(std::vector<Shorthand> shorthands, const std::vector<Term*>& terms,
                      bool builtOnce, const Source& source) {
  for (Shorthand& each : shorthands | std::views::reverse) {
    std::size_t uses = 0, size = 0;
    for (const Term* term : terms) {
      uses += countName(*term, each.name.text);
      size += partsOf(*term);
    }
    if (builtOnce && uses == 0)
      source.failAt(each.name.offset, fmt::format("'{}' is never used", each.name.text));
    if (size + uses * (partsOf(each.meaning) - 1) > kMostParts)
      source.failAt(each.name.offset,
                    fmt::format("written out, the entries have over {} parts", kMostParts));
    if (builtOnce) each.meaning.sharing = newSharing();
    for (Term* term : terms) substitute(*term, each.name.text, each.meaning);
  }
}

}  // namespace nom::rules::detail
