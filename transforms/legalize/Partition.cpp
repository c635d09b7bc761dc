#include <algorithm>
#include <unordered_set>

#include "edit/Part.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Term.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// A function holds its constants in the model's own file, so weights are passed to it.
bool isPassedIn(NodeRef value) {
  constexpr std::int64_t kLongestSetting = 64;
  return !nn::getConstant(value) || nn::getConstant(value)->size() > kLongestSetting;
}

std::shared_ptr<const OpDef> functionOf(const std::string& name, NNModule body) {
  OpDef def{.name = name, .maxResults = body.outputs().size(), .isBodyGeneric = true};
  for (const NodeRef input : body.inputs())
    def.operands.emplace_back(nn::getName(input).c_str()).role = OperandDef::Role::Free;
  def.body = [held = std::make_shared<const NNModule>(std::move(body))](const BodyCall& call) {
    Cloner cloner;
    for (std::size_t index = 0; index < call.operands.size(); ++index)
      cloner.map(held->inputs()[index], call.operands[index]);
    return cloner.cloneOperators(call.builder, held->body());
  };
  return defineOperator(std::move(def));
}

}  // namespace

std::vector<Region> partition(Rewriter& rw, const rules::RuleSet& target) {
  if (rules::Access::allowances(target).empty()) fail("the target has no `allow` statement");
  eraseDeadOps(rw);
  nameAllValues(rw.module());
  std::unordered_set<std::string> taken;
  for (const auto& def : rw.module().info.functions) taken.insert(def->name);
  std::vector<Region> regions;
  std::size_t serial = 0;
  for (const std::vector<NodeRef>& ops : findRegions(rw.module(), target)) {
    std::string name;
    while (name.empty() || taken.contains(name))
      name = fmt::format("{}::Region{}", kRegionDomain, serial++);
    const Part part(ops, isPassedIn);
    const auto def = functionOf(name, part.model(rw.module()));
    regions.push_back({name, Part(ops).model(rw.module())});
    const bool isMade = rw.apply("partition", ops.back(), [&](Edit& edit) {
      const std::vector<NodeRef> results = edit.ops(part.outputs.size(), *def, part.inputs);
      for (std::size_t index = 0; index < results.size(); ++index)
        edit.replace(part.outputs[index], results[index]);
    });
    if (const auto& refusal = rw.lastRefusal(); !isMade)
      fail("the region that ends in {} cannot be a function: {}", nn::describe(ops.back()),
           refusal ? refusal->what() : "it has no result");
  }
  return regions;
}

}  // namespace nom::transforms
