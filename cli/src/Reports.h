// What `nom opt` says about rules: their list, their near misses, and their verification.
#pragma once

#include <string>
#include <vector>

#include "Command.h"
#include "nomnigraph/Transformations/Verify.h"

namespace nom::cli {

void listPassesAndRules(Console& console, const transforms::OptimizeOptions& options);
Json toJson(const transforms::Verification& verification);
void reportVerification(Console& console, const transforms::Verification& verification);

/// Explains rules as the pipeline goes: a user's rule on the graph that its own pass left.
class Explanations {
 public:
  /// Throws if one of the names is no rule.
  Explanations(const std::vector<std::string>& names, const transforms::OptimizeOptions& options);

  void afterPass(std::string_view pass, repr::NNModule& module);
  void report(Console& console, repr::NNModule& module, const repr::Report& fired);

 private:
  struct Subject {
    rules::StatementInfo info;
    const rules::RuleSet* set;
    bool isExplained = false;
    std::string text;
    std::vector<Json> groups;
  };
  static void explain(Subject& subject, repr::NNModule& module);

  const transforms::OptimizeOptions& options_;
  std::vector<Subject> subjects_;
};

}  // namespace nom::cli
