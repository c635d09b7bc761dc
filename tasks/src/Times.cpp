#include "Times.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::tasks {
namespace {

using namespace repr;
using Makers = std::unordered_map<std::string, NodeRef>;

/// Names every value of the copy, as names last through compiling. Returns who makes each in
/// `module`.
Makers nameValues(const NNModule& module, NNModule& copy) {
  Makers makers;
  const std::vector<NodeRef> originals = module.opsInOrder();
  for (std::size_t index = 0; const NodeRef op : copy.opsInOrder()) {
    for (const NodeRef result : nn::getOutputs(op)) {
      const std::string name = fmt::format("#timed{}", makers.size());
      nn::get<Tensor>(result)->setName(name);
      makers.emplace(name, originals[index]);
    }
    ++index;
  }
  return makers;
}

/// The original of the nearest value that a kernel makes or feeds.
NodeRef originalOf(NodeRef kernel, const Makers& makers) {
  for (NodeRef op = kernel; op;) {
    NodeRef next;
    for (const NodeRef result : nn::getOutputs(op)) {
      if (const auto found = makers.find(nn::getName(result)); found != makers.end())
        return found->second;
      if (!next && nn::hasConsumer(result)) next = nn::getConsumers(result).front();
    }
    op = next ? next : nn::get<Instruction>(op)->getBlock()->owner();
  }
  return nullptr;
}

/// Looks back from `last` through the operators that have no kernel of their own.
NodeRef costliestBefore(NodeRef last, const std::unordered_set<NodeRef>& lasts) {
  constexpr std::size_t kFarthest = 16;
  std::vector<NodeRef> near{last};
  for (std::size_t next = 0; next < std::min(near.size(), kFarthest); ++next) {
    if (nn::hasTrait(near[next], Trait::Multiplies | Trait::HasWindow)) return near[next];
    for (const NodeRef operand : nn::getInputs(near[next])) {
      if (const NodeRef op = nn::getProducer(operand); op && !lasts.contains(op))
        near.push_back(op);
    }
  }
  return last;
}

}  // namespace

std::vector<std::pair<NodeRef, double>> timesOf(const NNModule& module, const rules::RuleSet& rules,
                                                const Feeds& data) {
  NNModule copy = module.copy();
  const Makers makers = nameValues(module, copy);
  const Executable executable = nom::compile(copy, {.rules = rules});
  const Feeds feeds = transforms::sampleInputs(
      module, {.size = 8, .varySizes = false, .fitSizes = data.empty()}, data);
  std::unordered_map<NodeRef, double> least;
  // The first run also finds memory and makes code.
  for (int run = 0; run < 3; ++run) {
    for (const KernelTime& kernel : executable.profile(feeds)) {
      double& seconds = least.try_emplace(kernel.op, kernel.seconds).first->second;
      seconds = std::min(seconds, kernel.seconds);
    }
  }
  std::vector<std::pair<NodeRef, double>> times;
  std::unordered_set<NodeRef> lasts;
  for (const auto& [kernel, seconds] : least) {
    if (const NodeRef last = originalOf(kernel, makers))
      lasts.insert(times.emplace_back(last, seconds).first);
  }
  for (auto& [op, seconds] : times) op = costliestBefore(op, lasts);
  return times;
}

}  // namespace nom::tasks
