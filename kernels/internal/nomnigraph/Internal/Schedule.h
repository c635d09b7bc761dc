// A module as a list of steps over numbered slots. The plain evaluator and the compiled executable
// are both schedules; they differ in who supplies the steps.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nomnigraph/Internal/Kernel.h"
#include "nomnigraph/Kernels/Evaluator.h"

namespace nom::kernels {

/// A faster way to run some operators.
class Backend {
 public:
  /// Returns false, with no result set, to leave this one call to the plain kernels.
  using Step = std::function<bool(KernelCall&)>;

  virtual ~Backend() = default;
  virtual Device device() const { return Device::Cpu; }
  /// Null for an operator that is always left to the plain kernels.
  virtual Step prepare(repr::NodeRef op) = 0;
  /// Whether the step that it made has its own copy of the second operand, and reads only its
  /// shape.
  virtual bool hasPacked(repr::NodeRef /*op*/) const { return false; }
  /// Returns when the work that steps have queued is done. Throws if any of it failed.
  virtual void wait() const {}
  /// Ends a run: its uploads are done on return. Gives the step and the cause of its first fault.
  virtual std::optional<std::pair<std::size_t, std::string>> finish(
      const DeviceRun& /*run*/) const {
    return std::nullopt;
  }
  /// Stacks what the trips of a loop gave, unless it returns false.
  virtual bool stack(KernelCall& /*loop*/, std::span<RunValue> /*parts*/,
                     RunValue& /*whole*/) const {
    return false;
  }
};

/// Many threads may run one at once. The module and the back end must outlive it, unchanged.
class Schedule {
 public:
  /// Throws, naming them all, if there are operators or types that cannot be run.
  explicit Schedule(const repr::NNModule& module, Backend* backend = nullptr);
  ~Schedule();

  /// Checks the feeds against the model's inputs.
  std::vector<TensorData> run(const Feeds& feeds, const Context& context) const;
  /// One value for each input, unchecked. Results may be on a device, and still in the making.
  std::vector<RunValue> run(std::vector<RunValue> inputs, const Context& context) const;

  /// The operator of each step, as `Context::costs` numbers them.
  const std::vector<repr::NodeRef>& stepOperators() const { return operators_; }

 private:
  struct Task;
  struct Routine;
  class Planner;
  class Run;

  const repr::NNModule& module_;
  const Backend* backend_;
  std::unique_ptr<Routine> main_;
  std::vector<std::pair<std::uint32_t, TensorData>> constants_;
  std::vector<repr::NodeRef> operators_;
  std::uint32_t slotCount_ = 0;
};

/// Runs a primitive by its kernel, or a composite by its body.
void runPlain(KernelCall& call);

/// One value for each of the module's inputs. Throws unless each is given and fits.
std::vector<RunValue> bindFeeds(const repr::NNModule& module, const Feeds& feeds);
std::vector<RunValue> bindFeeds(const repr::NNModule& module,
                                const std::map<std::string, RunValue, std::less<>>& feeds);

}  // namespace nom::kernels
