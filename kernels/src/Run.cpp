// Running a Schedule.
#include <algorithm>
#include <chrono>

#include "Routine.h"
#include "Stacks.h"
#include "Strides.h"
#include "nomnigraph/Internal/Arena.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Draws.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Interrupts.h"
#include "nomnigraph/Representations/Queries.h"
#include "plain/Kernels.h"

namespace nom::kernels {
namespace {

using namespace repr;
using Values = std::vector<RunValue>;

/// An error that names its operator already.
class PlacedError : public Error {
 public:
  using Error::Error;
};

std::int64_t scalarOf(RunValue& value, const char* what, const Context& context) {
  if (!value.fetch(context) || value.tensor.size() != 1) {
    fail("its {} must be one element, but is {}", what, toString(value.type()));
  }
  return value.tensor.intAt(0);
}

/// A scalar, in the shape that a loop's body declares for it.
RunValue counterFor(NodeRef parameter, DType dtype, std::int64_t value) {
  const Type& type = nn::getType(parameter);
  return {
      TensorData::integerScalar(dtype, value).reshaped(Shape(type.hasRank() ? type.rank() : 0, 1))};
}

std::int64_t bytesOf(const RunValue& value) {
  if (!value.device) return std::ssize(value.tensor.bytes());
  return elementCount(value.device->shape) * widthOf(value.device->dtype);
}

/// What a finished step read and wrote.
std::int64_t bytesMoved(const KernelCall& call) {
  const OpDef& def = call.op.getDef();
  if (def.has(Trait::KeepsElements | Trait::ReadsShape)) return 0;
  std::int64_t written = 0, read = 0;
  for (const RunValue& result : call.results) written += bytesOf(result);
  for (const RunValue* input : call.inputs) read += bytesOf(*input);
  if (def.has(Trait::Picks)) read -= std::max<std::int64_t>(0, bytesOf(*call.inputs[0]) - written);
  return call.bytesRead.value_or(read) + written;
}

Context withoutArena(Context context) {
  context.arena = nullptr;
  return context;
}

}  // namespace

class Schedule::Run {
 public:
  Run(const Schedule& schedule, const Context& context)
      : schedule_(schedule), context_(context), slots_(schedule.slotCount_) {
    for (const auto& [slot, data] : schedule.constants_) slots_[slot].tensor = data;
  }

  Values call(const Routine& routine, Values arguments) {
    if (arguments.size() != routine.parameters.size()) {
      fail("a block takes {} inputs, but got {}", routine.parameters.size(), arguments.size());
    }
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      slots_[routine.parameters[index]] = std::move(arguments[index]);
    }
    std::vector<RunValue*> inputs;
    Values results;
    if (routine.tasks.empty()) Overseer::checkpoint();  // it may be the body of an endless loop
    for (const Task& task : routine.tasks) {
      Overseer::checkpoint();
      inputs.clear();
      for (const std::uint32_t slot : task.inputs) inputs.push_back(&slots_[slot]);
      results.assign(task.results.size(), {});
      KernelCall kernelCall(*task.op, inputs, results, task.outlivesRun ? lasting_ : context_);
      kernelCall.step = task.number;
      kernelCall.usesUpSequence = !inputs.empty() && inputs[0]->sequence &&
                                  std::ranges::count(task.dying, task.inputs[0]) > 0;
      perform(task, kernelCall);
      for (std::size_t index = 0; index < results.size(); ++index) {
        slots_[task.results[index]] = std::move(results[index]);
      }
      for (const std::uint32_t slot : task.dying) slots_[slot] = {};
    }
    results.clear();
    for (const std::uint32_t slot : routine.results) results.push_back(slots_[slot]);
    for (const std::uint32_t slot : routine.ownResults) slots_[slot] = {};
    return results;
  }

 private:
  void perform(const Task& task, KernelCall& kernelCall) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = context_.costs ? Clock::now() : Clock::time_point();
    try {
      if (!task.fast || !task.fast(kernelCall)) {
        // The steps inside a block count their own time.
        if (task.control != Task::Control::None) return runBlocks(task, kernelCall);
        for (RunValue* input : kernelCall.inputs) input->fetch(context_);
        // Weights that the step had packed may lie anyhow.
        if (task.fast && kernelCall.has(1))
          kernelCall.inputs[1]->tensor = kernelCall.inputs[1]->tensor.aligned();
        task.kernel ? runKernel(task.kernel, kernelCall) : runPlain(kernelCall);
      } else if (context_.costs) {
        schedule_.backend_->wait();
      }
    } catch (const PlacedError&) {
      if (task.control != Task::Control::None) throw;
      rethrowAt(task);
    } catch (const Error&) {
      rethrowAt(task);
    }
    if (!context_.costs) return;
    StepCost& cost = (*context_.costs)[task.number];
    cost.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    cost.bytes += bytesMoved(kernelCall);
    cost.isOnDevice = kernelCall.isOnDevice;
    cost.isOnSizes = kernelCall.isOnSizes;
  }

  [[noreturn]] void rethrowAt(const Task& task) const {
    try {
      throw;
    } catch (const Error& error) {
      std::string place = nn::describe(schedule_.operators_[task.number]);
      // A dense form goes by the name that the model has for it.
      if (const OpDef& def = task.op->getDef(); isDenseForm(def))
        place.replace(0, def.name.size(), def.shortName());
      throw PlacedError(fmt::format("{}: {}", place, error.what()));
    }
  }

  void runBlocks(const Task& task, KernelCall& kernelCall) {
    if (task.control == Task::Control::Scan || task.control == Task::Control::Map) {
      for (RunValue* input : kernelCall.inputs) input->fetch(context_);
      const auto body = [&](Values arguments) {
        return call(task.blocks[0], std::move(arguments));
      };
      return task.control == Task::Control::Scan ? runScan(kernelCall, body)
                                                 : runSequenceMap(kernelCall, body);
    }
    Values values;
    for (const RunValue* input : kernelCall.inputs) values.push_back(*input);
    if (task.control == Task::Control::Loop) {
      values = loop(task, kernelCall, std::move(values));
    } else if (task.control == Task::Control::If) {
      values = call(task.blocks[scalarOf(values.at(0), "condition", context_) != 0 ? 0 : 1], {});
    } else {
      values = call(task.blocks[0], std::move(values));
    }
    if (values.size() != kernelCall.results.size()) {
      fail("it has {} results, but its block gives {}", kernelCall.results.size(), values.size());
    }
    std::ranges::move(values, kernelCall.results.begin());
  }

  /// `state` is the trip count, the condition and then the carried values.
  Values loop(const Task& task, KernelCall& kernelCall, Values state) {
    state.resize(std::max<std::size_t>(state.size(), 2));
    const Routine& body = task.blocks[0];
    const Block& block = task.op->getBlockNamed("body");
    const std::size_t carried = state.size() - 2;
    if (body.parameters.size() != state.size() || body.results.size() <= carried) {
      fail("its body does not fit its {} carried values", carried);
    }
    if (!state[0] && !state[1])
      fail("it has neither a trip count nor a condition, so it never ends");
    const std::int64_t trips = state[0] ? scalarOf(state[0], "trip count", context_) : INT64_MAX;
    bool goesOn = !state[1] || scalarOf(state[1], "condition", context_) != 0;

    std::vector<Values> scans(body.results.size() - 1 - carried);
    for (std::int64_t trip = 0; trip < trips && goesOn; ++trip) {
      state[0] = counterFor(block.parameters()[0], DType::Int64, trip);
      state[1] = counterFor(block.parameters()[1], DType::Bool, 1);
      Values results = call(body, std::exchange(state, Values(state.size())));
      goesOn = scalarOf(results[0], "condition", context_) != 0;
      for (std::size_t index = 0; index < carried; ++index)
        state[2 + index] = std::move(results[1 + index]);
      for (std::size_t index = 0; index < scans.size(); ++index) {
        scans[index].push_back(std::move(results[1 + carried + index]));
      }
    }
    state.erase(state.begin(), state.begin() + 2);
    for (Values& scan : scans) {
      const NodeRef each = nn::getInput(block.terminator(), 1 + state.size());
      RunValue& whole = state.emplace_back();
      if (!scan.empty() && schedule_.backend_ && schedule_.backend_->stack(kernelCall, scan, whole))
        continue;
      Sequence parts;
      for (RunValue& part : scan) parts.push_back(part.fetch(context_));
      whole.tensor = parts.empty() ? emptyStack(each) : stack(parts, 0, context_);
    }
    return state;
  }

  const Schedule& schedule_;
  const Context& context_;
  const Context lasting_ = withoutArena(context_);
  Values slots_;
};

Values Schedule::run(Values inputs, const Context& context) const {
  Draws fresh;
  Context own = context;
  if (!own.draws) own.draws = &fresh;
  DeviceRun onDevice;
  own.device = &onDevice;
  Values outputs;
  std::exception_ptr failure;
  try {
    outputs = Run(*this, own).call(*main_, std::move(inputs));
  } catch (...) {
    failure = std::current_exception();
  }
  // The device may still be reading the host's memory, and may have met the cause of a failure.
  std::optional<std::pair<std::size_t, std::string>> fault;
  try {
    if (backend_) fault = backend_->finish(onDevice);
  } catch (const Error&) {
    if (!failure) throw;
  }
  if (fault) fail("{}: {}", nn::describe(operators_[fault->first]), fault->second);
  if (failure) std::rethrow_exception(failure);
  return outputs;
}

std::vector<TensorData> Schedule::run(const Feeds& feeds, const Context& context) const {
  const Context lasting = withoutArena(context);
  std::vector<TensorData> outputs;
  for (RunValue& value : run(bindFeeds(module_, feeds), context)) {
    if (!value.fetch(lasting)) {
      fail("the output {} is no tensor, and only tensors can be returned",
           nn::describe(module_.outputs()[outputs.size()]));
    }
    outputs.push_back(value.tensor);
    // A block, or a step that had nothing to do, can hand on what was made for the run alone.
    if (const auto bytes = value.tensor.bytes();
        context.arena && context.arena->holds(bytes.data())) {
      outputs.back() = lasting.allocate(value.tensor.dtype(), value.tensor.shape());
      std::copy_n(bytes.data(), bytes.size(), outputs.back().mutableBytes());
    }
  }
  if (backend_) backend_->wait();
  return outputs;
}

}  // namespace nom::kernels
