#include "Reports.h"

#include <algorithm>
#include <map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Explain.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::cli {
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

void printInterface(Console& console, const repr::NNModule& module, Json& json,
                    std::size_t indent) {
  for (const auto& [title, values] :
       {std::pair{"inputs", module.inputs()}, {"outputs", module.outputs()}}) {
    Json types;
    console.print("{:{}}{}", "", indent, title);
    for (const repr::NodeRef value : values) {
      console.print("{:{}}  {}: {}", "", indent, repr::nn::getName(value),
                    toString(repr::nn::getType(value)));
      types.set(repr::nn::getName(value), toString(repr::nn::getType(value)));
    }
    json.set(title, types);
  }
}

void reportUnknown(Console& console, const repr::NNModule& module) {
  // An operator's reason and count, in the order of the names.
  std::map<std::string, std::pair<std::string, std::size_t>> unknown;
  for (const repr::NodeRef op : module.opsInOrder()) {
    if (!repr::nn::hasTrait(op, repr::Trait::Unknown)) continue;
    auto& [why, count] = unknown[repr::nn::getName(op)];
    if (count++ == 0) why = repr::nn::whyUnknown(op, module.opset);
  }
  // A script's operators are all unknown until it is lowered.
  const bool isShown = !unknown.empty() && !transforms::isScript(module);
  if (isShown) console.print("\nThese operators are not understood, and are kept as they are:");
  std::vector<std::string> names;
  Json reasons;
  for (const auto& [name, entry] : unknown) {
    if (isShown) console.print("  {:>7}  {}: {}", entry.second, name, entry.first);
    names.push_back(name);
    reasons.set(name, entry.first);
  }
  console.json.set("unknown", names).set("why_unknown", reasons);
}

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

void Explanations::report(Console& console, repr::NNModule& module, const repr::Report& fired) {
  Json all;
  for (Subject& subject : subjects_) {
    if (!subject.isExplained) explain(subject, module);
    const auto& [name, place, source, isApprox] = subject.info;
    console.print("\n{} ({}) fired {}.", name, place, plural(fired.fired(name), "time"));
    if (isApprox && options_.exact)
      console.print("It is an approx rule, and --exact turns those off.");
    if (std::ranges::count(options_.skip, name) > 0) console.print("It is left out by --skip.");
    if (subject.groups.empty()) {
      console.print("Nothing{} in the model comes near its pattern.",
                    fired.fired(name) > 0 ? " else" : "");
    } else {
      subject.text.pop_back();
      console.print("Near misses, the closest first:\n{}", subject.text);
    }
    all.set(name, subject.groups);
  }
  if (!subjects_.empty()) console.json.set("explain", all);
}

}  // namespace nom::cli
