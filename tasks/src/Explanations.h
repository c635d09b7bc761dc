// What is said of the near misses of rules.
#pragma once

#include <string>
#include <vector>

#include "nomnigraph/Tasks/Account.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::tasks {

/// Explains rules as the pipeline goes: a user's rule on the graph that its own pass left.
class Explanations {
 public:
  /// Throws if one of the names is no rule.
  Explanations(const std::vector<std::string>& names, const transforms::OptimizeOptions& options);

  void afterPass(std::string_view pass, repr::NNModule& module);
  void report(Account& account, repr::NNModule& module, const repr::Report& fired);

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

}  // namespace nom::tasks
