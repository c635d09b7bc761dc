#include "RowPlan.h"

#include <algorithm>

namespace nom::kernels {
namespace {

/// Keeping a value costs a store and a load.
constexpr int kCostOfKeeping = 2;

std::vector<bool> worthKeeping(const Program& program, const std::vector<bool>& varies) {
  std::vector<int> costs;
  std::vector<bool> isWorthIt;
  for (const Instruction& instruction : program.instructions) {
    int cost = isCheap(instruction.opcode) ? 1 : kCostOfKeeping + 1;
    for (const std::uint32_t operand : instruction.operands())
      cost += varies[operand] ? costs[operand] : 0;
    costs.push_back(std::min(cost, kCostOfKeeping + 1));
    isWorthIt.push_back(cost > kCostOfKeeping);
  }
  return isWorthIt;
}

/// For each instruction, the first pass that can use it.
RowPlan::Indices stagesOf(const Program& program) {
  RowPlan::Indices stages;
  stages.reserve(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    std::uint32_t stage = 0;
    for (const std::uint32_t operand : instruction.operands())
      stage = std::max(stage, stages[operand]);
    stages.push_back(stage + (isReduction(instruction.opcode) ? 1 : 0));
  }
  return stages;
}

}  // namespace

RowPlan::RowPlan(const Program& program, const std::vector<bool>& loadVaries, bool keeps)
    : varies(program.varying(loadVaries)) {
  const auto count = static_cast<std::uint32_t>(program.instructions.size());
  const Indices stages = stagesOf(program);
  passes.resize(stages.empty() ? 1 : std::ranges::max(stages) + 1);
  for (std::uint32_t index = 0; index < count; ++index) {
    if (isReduction(program.instructions[index].opcode)) {
      passes[stages[index] - 1].reductions.push_back(index);
    } else if (!varies[index]) {
      passes[stages[index]].once.push_back(index);
    }
  }
  for (std::uint32_t index = 0; const Store& store : program.stores) {
    if (!store.isPerRow) passes[stages[store.value]].stores.push_back(index);
    ++index;
  }

  const std::vector<bool> isWorthIt = worthKeeping(program, varies);
  std::vector<Pass*> computedBy(count);
  for (Pass& pass : passes) {
    std::vector<bool> isNeeded(count);
    for (const std::uint32_t index : pass.reductions)
      isNeeded[program.instructions[index].arguments[0]] = true;
    for (const std::uint32_t store : pass.stores) isNeeded[program.stores[store].value] = true;
    for (std::uint32_t index = count; index-- > 0;) {
      if (!isNeeded[index] || !varies[index]) continue;
      if (keeps && computedBy[index] && isWorthIt[index]) {
        Indices& kept = computedBy[index]->kept;
        if (!std::ranges::binary_search(kept, index))
          kept.insert(std::ranges::lower_bound(kept, index), index);
        pass.recalled.push_back(index);
        continue;
      }
      computedBy[index] = &pass;
      pass.each.push_back(index);
      for (const std::uint32_t operand : program.instructions[index].operands())
        isNeeded[operand] = true;
    }
    std::ranges::reverse(pass.each);
    std::ranges::reverse(pass.recalled);
  }
}

}  // namespace nom::kernels
