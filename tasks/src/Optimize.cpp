#include <algorithm>

#include "Explanations.h"
#include "Half.h"
#include "Script.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {
namespace {

void printCounts(Account& account, OperatorCounts before, OperatorCounts after) {
  std::size_t width = 12;
  for (const auto& entry : after) before.try_emplace(entry.first, 0);
  for (const auto& entry : before) width = std::max(width, entry.first.size());
  account.print("{:<{}} {:>8} {:>8}", "operator", width, "before", "after");
  for (const auto& [name, count] : before) {
    const auto change = static_cast<std::int64_t>(after[name] - count);
    account.print("{:<{}} {:>8} {:>8}{}", name, width, count, after[name],
                  change == 0 ? "" : fmt::format(" {:>+8}", change));
  }
  account.print("{:<{}} {:>8} {:>8}", "total", width, totalOf(before), totalOf(after));
}

void suggestOpset(Account& account, const transforms::NewerOpset& newer) {
  if (newer.opset == 0) return;
  account.print("\nA newer opset would allow {}: add --opset {}.", join(newer.operators, ", "),
                newer.opset);
  account.json.set("newer_opset", static_cast<std::size_t>(newer.opset));
}

}  // namespace

transforms::Pipeline OptimizeRequest::pipeline() const {
  if (options.exact && toFloat16) throw UsageError("--exact and --float16 do not go together");
  transforms::OptimizeOptions first = options;
  // The target's guards may ask for float16, so it has its turn after that.
  if (toFloat16) first.target.reset();
  return transforms::optimizePipeline(first);
}

void optimize(Watch& watch, repr::NNModule& module, const OptimizeRequest& request,
              FunctionRef<void()> keep) {
  Account& account = watch.account;
  const transforms::OptimizeOptions& options = request.options;
  const Feeds& data = watch.data();
  transforms::Pipeline pipeline = request.pipeline();
  watch.ownPasses = options.extraPasses;
  Explanations explanations(request.explained, options);
  for (const auto& [name, shape] : request.shapes) module.fixInputShape(name, shape);
  const OperatorCounts before = countOperators(module);
  const int opsetBefore = module.opset;
  repr::Report report = prepareForOpt(
      module, options, {data, options.opset, request.isForOnnx, watch.verifies(), watch.trace()});
  pipeline.afterPass = [&](std::string_view pass) { explanations.afterPass(pass, module); };

  const auto runWatched = [&](const transforms::Pipeline& passes, bool keepsResults) {
    for (const auto& [name, count] : watch.run(passes, module, keepsResults).counts)
      report.counts[name] += count;
    watch.verify();
  };
  account.doing("rewriting");
  runWatched(pipeline, true);
  transforms::Float16Report halves;
  if (request.toFloat16) {
    account.doing("converting to float16");
    runWatched({{{"float16", "",
                  [&](repr::Rewriter& rw) { halves = transforms::convertToFloat16(rw, data); }}}},
               false);
    requireSoundHalves(halves, watch.verifies());
  }
  if (request.toFloat16 && options.target) {
    transforms::OptimizeOptions fitting = options;
    fitting.passes = {"simplify"};
    runWatched(transforms::optimizePipeline(fitting), true);
  }
  declareOutputRanks(module, data, request.isForOnnx);
  keep();

  const OperatorCounts after = countOperators(module);
  for (const rules::StatementInfo& rule : options.rules.rules())
    report.counts.try_emplace(rule.name, 0);
  account.json.set("fired", toJson(report.counts))
      .set("before", toJson(before))
      .set("after", toJson(after));
  printCounts(account, before, after);
  if (!report.counts.empty()) account.print("\n{:>8}  rule", "fired");
  for (const auto& [name, count] : report.counts) account.print("{:>8}  {}", count, name);
  explanations.report(account, module, report);
  const auto isIdle = [&](const rules::StatementInfo& rule) {
    return report.fired(rule.name) == 0;
  };
  const std::vector<rules::StatementInfo> own = options.rules.rules();
  if (const auto idle = std::ranges::find_if(own, isIdle);
      idle != own.end() && request.explained.empty()) {
    account.print("\nTo see why a rule did not fire, add --explain {}.", idle->name);
  }
  if (request.toFloat16) reportHalves(account, halves, !data.empty());
  if (!options.exact && !options.target && module.opset >= opsetBefore &&
      std::ranges::count(pipeline.passes, "simplify", &transforms::Pass::name) > 0)
    suggestOpset(account, transforms::gainsOfNewerOpset(module, options.skip));
  reportUnknown(account, module);
  watch.reportVerification();
}

void explain(Account& account, repr::NNModule& module, const rules::RuleSet& rules,
             const std::vector<std::string>& names) {
  transforms::OptimizeOptions options{.rules = rules};
  const std::vector<rules::StatementInfo> own = rules.rules();
  const auto isOwn = [&](const std::string& name) {
    return std::ranges::count(own, name, &rules::StatementInfo::name) > 0;
  };
  if (std::ranges::all_of(names, isOwn)) options.passes = {"clean", "rules"};
  Explanations explanations(names, options);
  options.afterPass = [&](std::string_view pass) { explanations.afterPass(pass, module); };
  account.doing("rewriting");
  repr::Report report = transforms::optimize(module, options);
  explanations.report(account, module, report);
  Json fired;
  for (const std::string& name : names) fired.set(name, report.fired(name));
  account.json.set("fired", fired);
}

}  // namespace nom::tasks
