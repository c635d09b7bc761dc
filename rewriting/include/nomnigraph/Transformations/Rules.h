// Rewrite rules: read from text, or built in C++ with Patterns.h. docs/rules.md has the language.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Registry.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::rules {

class Rule;
namespace detail {
struct RuleDef;
struct Gradient;
struct Definition;
struct NamedPattern;
struct Allowance;
}  // namespace detail

/// An error that some rules are to blame for: they loop, or one changes a model's results.
class RulesAtFault : public Error {
 public:
  RulesAtFault(const std::string& message, std::vector<std::string> names)
      : Error(message), names_(std::move(names)) {}
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

/// A rule, an `op` or a `grad`, as a listing shows it.
struct StatementInfo {
  std::string name;
  /// "my.rules:3".
  std::string place;
  std::string source;
  bool isApprox = false;
};

/// Statements in the order of their priority. Copies are cheap, and many threads may use one set.
class RuleSet {
 public:
  RuleSet() = default;
  /// Its statements may use the operators of `registry`. Throws for a mistake in their gradients.
  explicit RuleSet(const repr::Registry& registry);

  /// Adds the statements of a text, which may use the operators that earlier ones define. An error
  /// gives the file, line and column, and leaves the set as it was.
  void parse(std::string_view text, const std::string& fileName = "<rules>");
  /// The same, from a file.
  void load(const std::filesystem::path& path);
  /// Adds a rule that was built in C++. Throws, with nothing added, for a mistake in it.
  void add(const Rule& rule);

  /// Registers an operator, for the statements that come after. Throws as `Registry::add` does, and
  /// for a mistake in its gradient.
  const repr::OpDef& add(repr::OpDef def);

  /// The `rule` statements, in the order of their priority.
  std::vector<StatementInfo> rules() const;
  /// The `grad` statements, and then those of the registered operators. Each has the name of its
  /// steps, which is "grad." and its own.
  std::vector<StatementInfo> gradients() const;
  /// The operators that were added, and those that `op` statements define.
  const repr::Registry& registry() const { return registry_; }
  /// One of those. Throws if there is none of that name.
  const repr::OpDef& operatorNamed(std::string_view name) const;

 private:
  friend struct Access;
  repr::Registry registry_;
  std::vector<std::shared_ptr<const detail::RuleDef>> rules_;
  std::vector<std::shared_ptr<const detail::Definition>> definitions_;
  std::vector<std::shared_ptr<const detail::Gradient>> gradients_;
  std::vector<std::shared_ptr<const detail::NamedPattern>> patterns_;
  std::vector<std::shared_ptr<const detail::Allowance>> allowances_;
};

/// A new set, as by `RuleSet::parse`.
RuleSet parseRules(std::string_view text, const std::string& fileName = "<rules>");

/// The `grad` statements that a registered operator brings with it.
RuleSet gradientsOf(const repr::OpDef& def);

/// Gives each unknown operator that `rules` defines that meaning. Throws if one does not fit it.
void adoptOperators(repr::Rewriter& rw, const RuleSet& rules);

/// Applies the rules until none matches; with `exact`, only those that are not `approx`. A rule
/// gets its turn when no earlier one can fire. Throws RulesAtFault if they never come to rest.
void applyRules(repr::Rewriter& rw, const RuleSet& rules, bool exact = false);
/// The same, with a Rewriter of its own. Returns how often each rule fired.
repr::Report rewrite(repr::NNModule& module, const RuleSet& rules);

}  // namespace nom::rules
