// The terms of SMT-LIB as text, and the script that declares and constrains them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nomnigraph/Support/Error.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::rules::proof {

using Smt = std::string;

/// The statement has a part that has no translation.
class Untranslatable : public Error {
 public:
  using Error::Error;
};

/// No model is like this case, or the rule would be refused in it.
struct NoCase {};

Smt integer(std::int64_t value);
std::optional<std::int64_t> knownInteger(const Smt& term);

/// `(name a b ...)`.
Smt smt(std::string_view name, const std::vector<Smt>& arguments);
// These work out what they can at once.
Smt allOf(std::vector<Smt> terms);
Smt negated(const Smt& term);
Smt either(const Smt& a, const Smt& b);
Smt choice(const Smt& condition, const Smt& yes, const Smt& no);
/// Of integers: `+`, `-`, `*`, `=`, `<` or `<=`.
Smt binary(std::string_view sign, const Smt& a, const Smt& b);

class Script {
 public:
  /// A constant or a function of which nothing is known. One `key` gives one name.
  Smt unknown(const std::string& sort, const std::vector<std::string>& parameters = {},
              const std::string& key = "");
  /// A constant that has a property, which some value must always have.
  Smt defined(const std::string& sort, const std::string& key,
              FunctionRef<Smt(const Smt&)> property);
  /// A short name for a term. Equal terms get the same one.
  Smt named(const std::string& sort, const Smt& term);

  /// What holds wherever the pattern has matched. While the result is translated, it is what must
  /// be shown. Throws NoCase if it is false.
  void require(const Smt& condition);
  void startResult(bool isResult = true) { isResult_ = isResult; }
  bool isResult() const { return isResult_; }
  const std::vector<Smt>& obligations() const { return obligations_; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::map<std::string, Smt> names_;
  std::vector<Smt> obligations_;
  std::size_t count_ = 0;
  bool isResult_ = false;
};

}  // namespace nom::rules::proof
