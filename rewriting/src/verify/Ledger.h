// How to compute every value that a model has had, also after rewrites have erased it.
//
// Each operator is an Excerpt, so one that fails takes only what depends on it along. The results
// of one that cannot be run, and the parameters of blocks, are made up. A run holds no more values
// at a time than the model's own would.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "Excerpt.h"
#include "Trials.h"

namespace nom::transforms {

class Ledger {
 public:
  /// Enters the module's inputs and the operators of its body, and makes probe 0 of its first
  /// `outputs` outputs.
  Ledger(const repr::NNModule& module, rules::RuleSet rules, std::size_t outputs = SIZE_MAX);

  const rules::RuleSet& rules() const { return rules_; }
  std::size_t size() const { return bodySize_; }
  /// Why the outputs rest on made-up results, or "".
  const std::string& obstacle() const { return obstacle_; }

  /// Asks for these values in each run, and returns the probe's number.
  std::size_t addProbe(const Nodes& values);
  /// A new input is made up in the shape of `like`.
  void addInput(repr::NodeRef input, repr::NodeRef like);
  /// A new value is from now on known by the one that it replaces.
  void alias(repr::NodeRef from, repr::NodeRef to);

  struct Reading {
    std::size_t probe = 0;
    Values values;
    /// Why there are no values, or "".
    std::string failure;
    /// Some depend on made-up results, whose sizes need not fit together.
    bool isGuessed = false;
  };
  /// Reads each probe as soon as its values are there.
  void run(const Trial& trial, Effort& effort, FunctionRef<void(const Reading&)> read) const;

  struct Reach {
    /// How many of the body's inputs and operators ran before the first that failed.
    std::size_t operators = 0;
    bool isWhole = false;
    /// Those of the failing operator's operands.
    std::vector<std::int64_t> sizesAtFailure;
  };
  Reach reach(const Trial& trial, Effort& effort) const;

 private:
  using Id = std::uint32_t;
  struct Entry {
    enum class Kind : std::uint8_t { Input, Operator, MadeUp, Like, Counter, Carried, Probe };
    Kind kind = Kind::Operator;
    std::vector<Id> operands, results;
    std::optional<Excerpt> excerpt;
    /// Of the results.
    std::vector<Type> types;
    /// An input's name and default, or why an operator's results are made up.
    std::string name;
    TensorData fallback;
    /// A probe's number.
    std::size_t probe = 0;
    /// The last entry of the body that it waits for.
    std::size_t place = 0;
  };
  class Run;

  Id idOf(repr::NodeRef value);
  static Nodes sourcesOf(repr::NodeRef value);
  void enter(repr::NodeRef value, const Nodes& sources);
  void enterOperator(repr::NodeRef op, const Nodes& sources);
  void add(Entry entry, const Nodes& operands, const Nodes& results);

  rules::RuleSet rules_;
  std::vector<Entry> entries_;
  std::unordered_map<repr::NodeRef, Id> ids_;
  /// By id: the entry that makes it.
  std::vector<std::size_t> makers_;
  std::size_t bodySize_ = SIZE_MAX, probes_ = 0;
  std::string obstacle_;
};

}  // namespace nom::transforms
