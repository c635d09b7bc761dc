// The work of each command, on models in memory. The program and the Python package both call
// these.
//
// A task that has a `keep` calls it once its result is ready, before it reports. If it throws, the
// module that it was given may be half rewritten.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Tasks/Watch.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "nomnigraph/Transformations/Edit.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::tasks {

/// The module, with TorchScript lowered to ONNX's operators.
repr::NNModule inOnnxForm(repr::NNModule module);

struct OptimizeRequest {
  transforms::OptimizeOptions options;
  /// Inputs whose shapes are to be fixed first.
  std::vector<std::pair<std::string, Shape>> shapes;
  /// The rules whose near misses are reported.
  std::vector<std::string> explained;
  bool toFloat16 = false;
  /// Whether the result is to be written as ONNX, which needs types that IR text may lack.
  bool isForOnnx = true;

  /// The first pipeline that it runs. Throws if the request is contradictory.
  transforms::Pipeline pipeline() const;
};

void optimize(Watch& watch, repr::NNModule& module, const OptimizeRequest& request,
              FunctionRef<void()> keep);
/// Optimises as far as the rules of these names, and reports their near misses alone.
void explain(Account& account, repr::NNModule& module, const rules::RuleSet& rules,
             const std::vector<std::string>& names);

/// Tests the statements, and with a time limit for each also tries to prove them. Returns the names
/// that passed, those that failed and those that could not be tested.
struct Checked {
  std::vector<std::string> passed, failed, untested;
};
Checked check(Account& account, const rules::RuleSet& rules,
              std::optional<std::chrono::duration<double>> proofLimit);

/// Takes a result, and returns what the report is to call it.
using KeepGradient = FunctionRef<std::string(const repr::NNModule& result, bool isBackward)>;
struct GradRequest {
  GradOptions options;
  /// Whether there is to be a backward model, which is then kept first, and a forward one.
  bool splits = false;
  bool isForOnnx = true;
};
void grad(Watch& watch, repr::NNModule& module, GradRequest request, KeepGradient keep);

/// `module` must be runnable; the rewrites on the way are watched and verified.
Executable compile(Watch& watch, const repr::NNModule& module, CompileOptions options);

struct BenchRequest {
  CompileOptions options;
  /// 0: as many runs as take half a second.
  int repeat = 0;
  int listedKernels = 12;
};
/// Runs on the watch's data, and makes up the inputs that this lacks.
void bench(Watch& watch, const repr::NNModule& module, const BenchRequest& request,
           FunctionRef<void(const std::vector<TensorData>& outputs)> keep);

struct EditRequest {
  transforms::EditOptions options;
  /// The model that is to follow, or null.
  const repr::NNModule* next = nullptr;
  transforms::Connections connections;
};
repr::NNModule edit(Watch& watch, const repr::NNModule& module, const EditRequest& request,
                    FunctionRef<void(const repr::NNModule&)> keep);

/// `regions` receives those that it makes.
transforms::Pipeline partitionPipeline(const rules::RuleSet& target,
                                       std::vector<transforms::Region>& regions);
std::vector<transforms::Region> partition(
    Watch& watch, repr::NNModule& module, const rules::RuleSet& target,
    const std::vector<std::string>& skip,
    FunctionRef<void(const std::vector<transforms::Region>&)> keep);
/// "region_0".
std::string shortNameOf(const transforms::Region& region);

/// Returns where the models start to differ, as a sentence, or "" if they agree.
std::string compare(Account& account, const repr::NNModule& a, const repr::NNModule& b,
                    const Feeds& data, double tolerance);

struct DrawRequest {
  converters::PictureOptions options;
  rules::RuleSet rules;
  /// Whether the rules are applied first, and what they make is outlined.
  bool appliesRules = false;
  /// The rule whose matches are shown, or "".
  std::string match;
  std::optional<rules::RuleSet> target;
  bool fused = false;
  /// If it is set, the model is run on it, and the picture shows where the time goes.
  std::optional<Feeds> data;

  /// Throws if it is contradictory.
  void validate(bool isDiff) const;
};
struct Drawing {
  std::string dot;
  /// The counts of a match or a difference, or "".
  std::string summary;
};
/// With `after`, what has changed from the one to the other.
Drawing draw(Account& account, repr::NNModule module, std::optional<repr::NNModule> after,
             DrawRequest request);

}  // namespace nom::tasks
