// Z3, spoken to in SMT-LIB. Its library is opened when a proof is first asked for, so that no other
// command pays for loading it.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace nom::rules::proof {

class Solver {
 public:
  enum class Answer : std::uint8_t { Possible, Impossible, Unknown };

  /// Throws if this build has no Z3, or its library is not found.
  Solver();

  /// Whether the assertions of a script can all hold.
  Answer solve(const std::string& script, std::chrono::steady_clock::time_point deadline);
  /// After the answer Possible: what a term is in the example that was found.
  std::string valueOf(const std::string& term);

 private:
  std::string run(const std::string& commands);

  std::shared_ptr<void> context_;
};

}  // namespace nom::rules::proof
