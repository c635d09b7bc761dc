// Making a Schedule.
#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "Routine.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {

using namespace repr;

class Schedule::Planner {
 public:
  Planner(Schedule& schedule, Backend* backend)
      : schedule_(schedule),
        backend_(backend),
        slots_(schedule.module_.dataFlow.topology().nodeIdBound(), kNoId),
        positions_(slots_.size()) {}

  Routine plan(const Block& block) {
    const std::vector<NodeRef> ops = block.operators();
    Routine routine{.parameters = slotsOf(block.parameters())};
    for (const NodeRef op : ops) {
      positions_[op.id()] = routine.tasks.size();
      routine.tasks.push_back(planTask(op));
    }
    routine.results = slotsOf(block.results());
    for (const NodeRef value : block.results()) {
      if (nn::getDefiningBlock(value) == &block && !nn::getConstant(value))
        routine.ownResults.push_back(slots_[value.id()]);
    }
    for (const NodeRef value : block.parameters()) planDeath(value, block, routine);
    for (const NodeRef op : ops) {
      for (const NodeRef value : nn::getOutputs(op)) planDeath(value, block, routine);
    }
    return routine;
  }

  /// Finds the steps that make the outputs, through those that only give them another shape.
  void markOutputs(const Block& body, Routine& routine) const {
    for (NodeRef value : body.results()) {
      while (const NodeRef op = nn::getProducer(value)) {
        if (std::exchange(routine.tasks[positions_[op.id()]].outlivesRun, true) ||
            !nn::hasTrait(op, Trait::KeepsElements))
          break;
        value = nn::getInput(op, 0);
      }
    }
  }

  /// Kernels need aligned elements, but weights that all their users have packed are not read
  /// again.
  void alignConstants() {
    for (auto& [slot, data] : schedule_.constants_) {
      if (const auto left = unpackedUses_.find(slot);
          left != unpackedUses_.end() && left->second == 0)
        continue;
      const TensorData original = std::exchange(data, data.aligned());
      if (original.bytes().data() != data.bytes().data()) original.releasePages();
    }
  }

  void refuseWhatCannotRun() const {
    if (obstacles_.empty()) return;
    fail("cannot run {}; the first is {}", join(obstacles_, ", "), nn::describe(firstObstacle_));
  }

 private:
  Task planTask(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    const OpDef& def = data.getDef();
    Task task{.op = &data,
              .number = schedule_.operators_.size(),
              .kernel = findKernel(def),
              .inputs = slotsOf(nn::getInputs(op)),
              .results = slotsOf(nn::getOutputs(op))};
    schedule_.operators_.push_back(op);
    if (const std::string why = whyNotRunnable(op, backend_ ? backend_->device() : Device::Cpu);
        !why.empty()) {
      if (obstacles_.empty()) firstObstacle_ = op;
      obstacles_.insert(why);
      return task;
    }
    if (!def.blocks.empty()) {
      using enum Task::Control;
      task.control = def.has(Trait::Isolated)   ? Group
                     : def.has(Trait::Branches) ? If
                     : def.has(Trait::Scans)    ? Scan
                     : def.has(Trait::Maps)     ? Map
                                                : Loop;
      for (const std::string& name : def.blocks)
        task.blocks.push_back(plan(data.getBlockNamed(name)));
    }
    // Preparing can be slow, and is wasted on a model that will be refused.
    if (backend_ && obstacles_.empty()) task.fast = backend_->prepare(op);
    if (task.fast && backend_->hasPacked(op)) {
      const NodeRef weights = nn::getInput(op, 1);
      --unpackedUses_.try_emplace(task.inputs[1], weights->getOutDegree()).first->second;
      nn::getConstant(weights)->releasePages();
    }
    return task;
  }

  Slots slotsOf(const std::vector<NodeRef>& values) {
    Slots slots;
    slots.reserve(values.size());
    for (const NodeRef value : values) {
      std::uint32_t& slot = slots_[value.id()];
      if (slot == kNoId) {
        slot = schedule_.slotCount_++;
        if (const TensorData* data = nn::getConstant(value)) {
          schedule_.constants_.emplace_back(slot, *data);
        } else if (!nn::isAbsent(value) && !nn::getDefiningBlock(value)) {
          const auto& densify = nn::get<Tensor>(value)->getPreserved().densify;
          if (!densify)
            fail("cannot run the model: {} has neither elements nor a producer",
                 nn::describe(value));
          schedule_.constants_.emplace_back(slot, densify());
        }
      }
      slots.push_back(slot);
    }
    return slots;
  }

  /// A value dies with the last step of its block that reads it, however deep inside.
  void planDeath(NodeRef value, const Block& block, Routine& routine) const {
    if (routine.tasks.empty()) return;
    const NodeRef producer = nn::getProducer(value);
    std::size_t last = producer ? positions_[producer.id()] : 0;
    for (const EdgeId use : value.topology().outEdges(value.id())) {
      const NodeRef user = nn::liftTo(value.sibling(value.topology().head(use)), block);
      if (user == block.terminator()) return;
      if (!user) fail("cannot run the model: {} is used outside its block", nn::describe(value));
      last = std::max(last, positions_[user.id()]);
    }
    routine.tasks[last].dying.push_back(slots_[value.id()]);
  }

  Schedule& schedule_;
  Backend* backend_;
  Slots slots_;
  std::vector<std::size_t> positions_;
  /// By slot.
  std::map<std::uint32_t, std::size_t> unpackedUses_;
  std::set<std::string> obstacles_;
  NodeRef firstObstacle_;
};

Schedule::Schedule(const NNModule& module, Backend* backend) : module_(module), backend_(backend) {
  Planner planner(*this, backend);
  main_ = std::make_unique<Routine>(planner.plan(module.body()));
  planner.refuseWhatCannotRun();
  planner.alignConstants();
  planner.markOutputs(module.body(), *main_);
}

Schedule::~Schedule() = default;

}  // namespace nom::kernels
