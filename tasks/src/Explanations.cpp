#include "Explanations.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Explain.h"

namespace nom::tasks {
namespace {

using repr::nn::describe;

constexpr std::size_t kGroupsShown = 4, kPlacesShown = 3, kPlacesInJson = 100;

std::string describePlace(const rules::NearMiss::Place& place) {
  std::string text = fmt::format("     at {}: found {}\n", describe(place.root), place.found);
  const std::string node = describe(place.node);
  if (place.node != place.root && repr::nn::is<repr::NeuralNetOperator>(place.node) &&
      place.found.find(node) == std::string::npos)
    text += fmt::format("        in {}\n", node);
  if (!place.also.empty()) text += fmt::format("        and then: {}\n", place.also);
  return text;
}

}  // namespace

Explanations::Explanations(const std::vector<std::string>& names,
                           const transforms::OptimizeOptions& options)
    : options_(options) {
  for (const std::string& name : names) {
    std::vector<const rules::RuleSet*> sets = transforms::builtInRuleSets();
    sets.insert(sets.begin(), &options.rules);
    std::vector<std::string> known;
    const std::size_t before = subjects_.size();
    for (const rules::RuleSet* set : sets) {
      for (const rules::StatementInfo& info : set->rules()) {
        if (info.name == name && subjects_.size() == before) subjects_.push_back({info, set});
        known.push_back(info.name);
      }
    }
    if (subjects_.size() == before)
      fail("there is no rule '{}' to explain{}", name, didYouMean(name, known));
  }
}

void Explanations::afterPass(std::string_view pass, repr::NNModule& module) {
  for (Subject& subject : subjects_) {
    if (pass == "rules" && subject.set == &options_.rules) explain(subject, module);
  }
}

void Explanations::explain(Subject& subject, repr::NNModule& module) {
  subject.isExplained = true;
  subject.text.clear();
  subject.groups.clear();
  const std::vector<rules::NearMiss> misses =
      rules::explain(module, *subject.set, subject.info.name);
  for (const auto& [cause, wanted, places] : misses) {
    std::vector<Json> rows;
    for (const auto& place : std::span(places).first(std::min(places.size(), kPlacesInJson))) {
      rows.emplace_back()
          .set("root", describe(place.root))
          .set("node", describe(place.node))
          .set("found", place.found)
          .set("also", place.also);
    }
    subject.groups.emplace_back()
        .set("cause", cause)
        .set("wanted", wanted)
        .set("count", places.size())
        .set("places", rows);
    if (subject.groups.size() > kGroupsShown) continue;
    subject.text += fmt::format("\n  {}. {}, in {}: wanted {}\n", subject.groups.size(), cause,
                                plural(places.size(), "place"), wanted);
    for (const auto& place : std::span(places).first(std::min(places.size(), kPlacesShown)))
      subject.text += describePlace(place);
    if (places.size() > kPlacesShown)
      subject.text += fmt::format("     and {} more\n", places.size() - kPlacesShown);
  }
  if (misses.size() > kGroupsShown)
    subject.text += fmt::format("\n  --json lists {} further off.\n", misses.size() - kGroupsShown);
}

void Explanations::report(Account& account, repr::NNModule& module, const repr::Report& fired) {
  Json all;
  for (Subject& subject : subjects_) {
    if (!subject.isExplained) explain(subject, module);
    const auto& [name, place, source, isApprox] = subject.info;
    account.print("\n{} ({}) fired {}.", name, place, plural(fired.fired(name), "time"));
    if (isApprox && options_.exact)
      account.print("It is an approx rule, and --exact turns those off.");
    if (std::ranges::count(options_.skip, name) > 0) account.print("It is left out by --skip.");
    if (subject.groups.empty()) {
      account.print("Nothing{} in the model comes near its pattern.",
                    fired.fired(name) > 0 ? " else" : "");
    } else {
      subject.text.pop_back();
      account.print("Near misses, the closest first:\n{}", subject.text);
    }
    all.set(name, subject.groups);
  }
  if (!subjects_.empty()) account.json.set("explain", all);
}

}  // namespace nom::tasks
