// Changing where a model starts and ends, comparing two models, and shrinking one around a fault.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {

/// All names are those of values before the edit.
struct EditOptions {
  /// These values become inputs, and what only they needed is dropped.
  std::vector<std::string> inputs;
  /// If there are any, these are the outputs.
  std::vector<std::string> outputs;
  /// Further outputs. Each may be a glob.
  std::vector<std::string> exposed;
  /// Old and new, all at once.
  std::vector<std::pair<std::string, std::string>> renamed;

  struct Axis {
    std::string input;
    std::int64_t axis = 0;
    std::string name;
  };
  /// Fixed sizes of inputs that become named ones.
  std::vector<Axis> dynamic;
};

/// An edited copy, which shares the weights. Throws, naming the value, if it cannot be made.
repr::NNModule edited(const repr::NNModule& module, const EditOptions& options);
/// Runs both on `data` or on made-up inputs, and throws unless their values agree.
void verifyEdit(const repr::NNModule& module, const repr::NNModule& result,
                const EditOptions& options, const Feeds& data = {});

/// An output of one model, and the input of the next that it feeds.
using Connections = std::vector<std::pair<std::string, std::string>>;

/// One model that runs `first` and then `second`, at the newer of their opsets. Without
/// `connections`, an output feeds the input of its name, or else the only output the only input.
/// Inputs of one name are shared, and the outputs of `first` that feed nothing stay.
repr::NNModule joined(const repr::NNModule& first, const repr::NNModule& second,
                      const Connections& connections = {});
void verifyJoin(const repr::NNModule& first, const repr::NNModule& second,
                const repr::NNModule& result, const Connections& connections = {},
                const Feeds& data = {});

struct Comparison {
  struct Value {
    std::string name;
    /// The length of the difference over that of the first model's value.
    double error = 0;
    bool differs = false;
  };
  std::vector<Value> outputs;
  /// If an output differs: the first value on the way to it that differs while its operands agree.
  std::optional<Value> first;
  /// Its operator in the second model, and what else is known of the cause.
  std::string place;
};

/// Values are paired by name, and outputs without a partner by position.
Comparison compareModels(const repr::NNModule& a, const repr::NNModule& b, const Feeds& data = {},
                         double tolerance = 1e-3);

/// Drops operators of the module's body for as long as `stillFails` says so of what is left, until
/// no single one can go. What a dropped operator made becomes an input, and what it read an output.
repr::NNModule reduced(const repr::NNModule& module,
                       const std::function<bool(const repr::NNModule&)>& stillFails);

}  // namespace nom::transforms
