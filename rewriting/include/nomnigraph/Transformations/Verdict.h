// What testing one statement has found.
#pragma once

#include <cstdint>
#include <string>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::rules {

struct Verdict {
  enum class Outcome : std::uint8_t { Passed, Failed, Untested, Proved };

  StatementInfo statement;
  Outcome outcome = Outcome::Untested;
  /// What was tried, a counter-example, or why there was no test.
  std::string detail;
};

}  // namespace nom::rules
