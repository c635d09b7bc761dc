#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {

transforms::Pipeline partitionPipeline(const rules::RuleSet& target,
                                       std::vector<transforms::Region>& regions) {
  const auto gather = [target, &regions](repr::Rewriter& rw) {
    std::vector<transforms::Region> made = transforms::partition(rw, target);
    if (regions.empty()) regions = std::move(made);
  };
  return {.passes = {{"partition", "make a function of each largest region", gather, true}},
          .rules = target};
}

std::string shortNameOf(const transforms::Region& region) {
  return region.name.substr(region.name.rfind(':') + 1);
}

std::vector<transforms::Region> partition(
    Watch& watch, repr::NNModule& module, const rules::RuleSet& target,
    const std::vector<std::string>& skip,
    FunctionRef<void(const std::vector<transforms::Region>&)> keep) {
  Account& account = watch.account;
  std::vector<transforms::Region> regions;
  transforms::Pipeline pipeline = partitionPipeline(target, regions);
  for (const std::string& name : skip) pipeline.leaveOut(name);
  account.doing("partitioning");
  watch.run(pipeline, module);
  watch.verify();
  keep(regions);

  std::vector<Json> rows;
  for (const transforms::Region& region : regions) {
    const OperatorCounts counts = countOperators(region.model);
    account.print("{}: {}", shortNameOf(region), join(counts, ", ", [](const auto& each) {
                    return fmt::format("{} {}", each.second, each.first);
                  }));
    printInterface(account, region.model,
                   rows.emplace_back().set("name", region.name).set("operators", toJson(counts)),
                   2);
  }
  OperatorCounts outside = countOperators(module);
  std::erase_if(outside,
                [](const auto& each) { return each.first.starts_with(transforms::kRegionDomain); });
  account.json.set("regions", rows).set("outside", toJson(outside));
  account.print("\n{}, and {} outside them", plural(regions.size(), "region"),
                plural(totalOf(outside), "operator"));
  for (const auto& [name, count] : outside) account.print("{:>8}  {}", count, name);
  watch.reportVerification();
  return regions;
}

}  // namespace nom::tasks
