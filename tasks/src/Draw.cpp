#include <algorithm>
#include <unordered_set>

#include "Times.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Tasks.h"
#include "nomnigraph/Transformations/Explain.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::tasks {
namespace {

using converters::Highlight;
using converters::PictureOptions;
using repr::NNModule;

/// Collects the operators that the user's rules make.
class NewOperators final : public repr::Listener {
 public:
  explicit NewOperators(std::vector<repr::NodeRef>& found) : found_(found) {}
  void before(const repr::Step& step) override {
    std::ranges::copy_if(step.created, std::back_inserter(found_), [](repr::NodeRef node) {
      return node.isLive() && repr::nn::is<repr::NeuralNetOperator>(node);
    });
  }

 private:
  std::vector<repr::NodeRef>& found_;
};

/// Returns the operators that the rules made.
std::vector<repr::NodeRef> applyOwnRules(NNModule& module, const rules::RuleSet& rules) {
  transforms::prepareScript(module, {.rules = rules});
  transforms::optimize(module, {.passes = {"clean"}});
  std::vector<repr::NodeRef> made;
  NewOperators listener(made);
  repr::Rewriter rw(module);
  rw.addListener(listener);
  transforms::optimize(rw, {.rules = rules, .passes = {"rules"}});
  return made;
}

const rules::RuleSet& setThatHas(const std::string& name, const rules::RuleSet& own) {
  std::vector<const rules::RuleSet*> sets = transforms::builtInRuleSets();
  sets.insert(sets.begin(), &own);
  std::vector<std::string> names;
  for (const rules::RuleSet* set : sets) {
    for (const rules::StatementInfo& rule : set->rules()) {
      if (rule.name == name) return *set;
      names.push_back(rule.name);
    }
  }
  fail("there is no rule '{}' to match{}", name, didYouMean(name, names));
}

/// Tries a rule on the graph that it would meet in `nom opt`, and leaves the module as that graph.
std::vector<rules::NearMiss> tryRule(NNModule& module, const rules::RuleSet& set,
                                     const std::string& name) {
  if (transforms::isScript(module)) {
    std::vector<rules::NearMiss> found = rules::explain(module, set, name);
    const auto fitsInPart = [](const rules::NearMiss& group) {
      return !group.places.front().matched.empty();
    };
    if (std::ranges::any_of(found, fitsInPart)) return found;
    module = transforms::lowerScript(module);
  }
  // The first built-in rules are part of cleaning, which would leave nothing for them.
  if (&set != transforms::builtInRuleSets().front())
    transforms::optimize(module, {.passes = {"clean"}});
  return rules::explain(module, set, name);
}

struct Matches {
  std::vector<Highlight> highlights;
  std::size_t whole = 0, near = 0;
};

/// The closest places come first. One is left out if it overlaps a closer one, or has less than
/// half of its operators.
Matches highlightsFor(std::vector<rules::NearMiss> groups) {
  std::ranges::stable_partition(groups, [](const auto& group) { return group.cause == "none"; });
  Matches matches;
  std::unordered_set<repr::NodeRef> taken;
  const auto isTaken = [&](repr::NodeRef op) { return taken.contains(op); };
  for (const auto& [cause, wanted, places] : groups) {
    for (const auto& [root, node, found, also, matched, culprit] : places) {
      if (cause == "none") {
        matches.highlights.push_back({Highlight::Kind::Match, matched});
        ++matches.whole;
      } else if (2 * matched.size() > groups.front().places.front().matched.size() &&
                 std::ranges::none_of(matched, isTaken)) {
        matches.highlights.push_back({Highlight::Kind::NearMiss, matched});
        matches.highlights.push_back({Highlight::Kind::Obstacle,
                                      {culprit},
                                      fmt::format("wanted {}\nfound {}", wanted, found)});
        ++matches.near;
      } else {
        continue;
      }
      taken.insert(matched.begin(), matched.end());
    }
  }
  return matches;
}

/// A model as the rules and fusion leave it.
NNModule prepared(NNModule module, DrawRequest& request) {
  if (request.data)
    transforms::prepareScript(module, {.rules = request.rules}, {.samples = *request.data});
  if (request.fused) {
    transforms::prepareScript(module, {.rules = request.rules}, {.opset = repr::kNewestOpset});
    return nom::compile(module, {.rules = request.rules}).module().copy();
  }
  if (request.appliesRules) request.options.marked = applyOwnRules(module, request.rules);
  return module;
}

Drawing drawMatches(Account& account, NNModule& module, DrawRequest& request) {
  const rules::RuleSet& set = setThatHas(request.match, request.rules);
  auto [highlights, whole, near] = highlightsFor(tryRule(module, set, request.match));
  request.options.highlights = std::move(highlights);
  request.options.title = fmt::format("{}: {} match{}, {} near miss{}", request.match, whole,
                                      whole == 1 ? "" : "es", near, near == 1 ? "" : "es");
  account.json.set("matches", whole).set("near_misses", near);
  return {converters::drawModel(module, request.options), request.options.title};
}

}  // namespace

void DrawRequest::validate(bool isDiff) const {
  const auto refuse = [](bool isWrong, const char* flags) {
    if (isWrong) throw UsageError(fmt::format("{} do not go together", flags));
  };
  const bool collapses = options.collapse > 0 || !options.open.empty();
  const bool isCfg = options.view == PictureOptions::View::ControlFlow;
  refuse(!match.empty() && (isDiff || fused), "--match and --diff or --fused");
  refuse(isDiff && options.view != PictureOptions::View::Operators,
         "--diff and another --view than ops");
  refuse(isCfg && (!match.empty() || collapses), "--view cfg and --match, --collapse or --open");
  refuse(target && (!match.empty() || isDiff || isCfg),
         "--target and --match, --diff or --view cfg");
  refuse(isCfg && options.isPage, "--view cfg and a page");
  refuse(data && (!match.empty() || isDiff || fused || isCfg),
         "--data and --match, --diff, --fused or --view cfg");
  refuse(options.whole && collapses, "--whole and --collapse or --open");
}

Drawing draw(Account& account, NNModule module, std::optional<NNModule> after,
             DrawRequest request) {
  request.validate(after.has_value());
  PictureOptions& options = request.options;
  options.onCollapse = [&](std::string_view note) {
    account.notice(note);
    account.json.set("note", std::string(note));
  };
  if (!request.match.empty()) return drawMatches(account, module, request);
  const NNModule shown = prepared(std::move(module), request);
  if (after) {
    const NNModule other = prepared(std::move(*after), request);
    auto [dot, removed, added, changed] = converters::drawDiff(shown, other, options);
    account.json.set("removed", removed).set("added", added).set("changed", changed);
    return {std::move(dot),
            fmt::format("{} removed, {} added, {} changed", removed, added, changed)};
  }
  if (request.data) {
    account.doing("timing");
    options.times = timesOf(shown, request.rules, *request.data);
  }
  if (request.target) {
    options.regions = transforms::findRegions(shown, *request.target);
  } else {
    for (const repr::NodeRef op : shown.opsInOrder()) {
      if (repr::nn::getDef(op).domain() == transforms::kRegionDomain)
        options.regions.push_back({op});
    }
  }
  return {converters::drawModel(shown, options)};
}

}  // namespace nom::tasks
