#include "Half.h"

#include <map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Reports.h"

namespace nom::tasks {

void requireSoundHalves(const transforms::Float16Report& report, bool verifies) {
  const double most = verifies ? 0.02 : 0.25;
  if (verifies && !report.whyNotRun.empty())
    fail("the model in float16 cannot be verified: {}", report.whyNotRun);
  for (const auto& [name, error] : report.errors) {
    if (error <= most) continue;
    fail(
        "in float16 the output '{}' has a relative error of {:.2g}, and at most {} is accepted. If "
        "the inputs were made up, give real ones with --data",
        name, error, most);
  }
}

void reportHalves(Account& account, const transforms::Float16Report& report, bool hasData) {
  std::map<std::string, std::vector<std::string>> names;
  std::map<std::string, std::string> places;
  std::vector<Json> kept;
  for (const auto& [name, place, why] : report.kept) {
    names[why].push_back(name);
    places.try_emplace(why, place);
    kept.emplace_back().set("operator", place).set("why", why);
  }
  account.print("\nfloat16: {} converted, and {} kept in float32",
                plural(report.converted, "operator"), report.kept.size());
  for (const auto& [why, all] : names)
    account.print("  {}: {}, from {} on", why, countedNames(all), places.at(why));
  Json errors, json;
  for (const auto& [name, error] : report.errors) {
    account.print("  '{}' has a relative error of {:.2g} on {}", name, error,
                  hasData ? "the data" : "made-up inputs");
    errors.set(name, error);
  }
  if (!report.whyNotRun.empty())
    account.print("  The error was not measured: {}", report.whyNotRun);
  account.json.set("float16",
                   json.set("converted", report.converted).set("kept", kept).set("errors", errors));
}

}  // namespace nom::tasks
