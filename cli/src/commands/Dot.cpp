#include <algorithm>
#include <unordered_set>

#include "Inputs.h"
#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Explain.h"
#include "nomnigraph/Transformations/Script.h"
#include "nomnigraph/Transformations/Targets.h"

namespace nom::cli {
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
    for (const auto& [root, node, found, also, matched] : places) {
      if (cause == "none") {
        matches.highlights.push_back({Highlight::Kind::Match, matched});
        ++matches.whole;
      } else if (2 * matched.size() > groups.front().places.front().matched.size() &&
                 std::ranges::none_of(matched, isTaken)) {
        // A constant has no box, so the operator that reads it stands for it.
        const auto reader = std::ranges::find_if(matched, [&, value = node](repr::NodeRef op) {
          return repr::nn::is<repr::Tensor>(value) && repr::nn::getConstant(value) &&
                 std::ranges::count(repr::nn::getInputs(op), value) > 0;
        });
        matches.highlights.push_back({Highlight::Kind::NearMiss, matched});
        matches.highlights.push_back({Highlight::Kind::Obstacle,
                                      {reader == matched.end() ? node : *reader},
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

std::string fileName(const std::string& path) {
  return std::filesystem::path(path).filename().string();
}

class Dot final : public Command {
 public:
  Description describe() override {
    return {
        "dot",
        "Draw a model, a rule's matches or a change with Graphviz",
        "  nom dot model.onnx -o model.svg\n"
        "  nom dot model.onnx --open layer.0 -o layer.svg\n"
        "  nom dot model.onnx --around logits --depth 4 -o end.png\n"
        "  nom dot model.onnx --rules my.rules --match my_rule -o matches.svg\n"
        "  nom dot model.onnx --diff optimized.onnx -o change.svg\n"
        "  nom dot model.onnx --rules my.rules --fused -o kernels.svg",
        {
            modelFlag(input_),
            {"-o,--output", &output_, "OUT",
             ".dot, .svg, .png or .pdf; the default is Dot on standard output"},
            {"--view",
             &view_,
             "ops|dataflow|cfg",
             "Operators with types on the edges, the bipartite graph, or basic blocks",
             {"ops", "dataflow", "cfg"}},
            {"--around", &options_.around, "NAME", "Only the neighbourhood of a node or value"},
            {.names = "--depth",
             .target = &options_.depth,
             .valueName = "N",
             .help = "How far --around reaches; the default is 3",
             .least = 0},
            {"--collapse", &options_.collapse, "N",
             "One box for each scope of this depth; /a/b/Op is in one of depth 2"},
            {"--open", &options_.open, "SCOPE",
             "Show the inside of a scope, and collapse the others; may repeat"},
            {"--whole", &options_.whole, "", "Collapse nothing, however large the model"},
            {"--match", &rule_, "RULE", "Colour where a rule matches, and where it nearly does"},
            {"--diff", &other_, "OTHER", "What was removed, added and changed from IN to OTHER"},
            {"--rules", &rulesFiles_, "FILE",
             "Apply your rules first and outline what they make, or --match one; may repeat"},
            {"--target", &targetFile_, "FILE",
             "Colour each region that the `allow` statements of this file accept"},
            {"--fused", &fused_, "", "Draw what `nom run` would run: primitives and fused groups"},
            {"--horizontal", &options_.leftToRight, "", "From left to right, as for a slide"},
            {"--time-limit", &seconds_, "SECONDS", "When to stop Graphviz; the default is 60"},
        }};
  }

  void run(Console& console) override {
    checkFlags();
    if (view_ == "dataflow") options_.view = PictureOptions::View::Dataflow;
    if (view_ == "cfg") options_.view = PictureOptions::View::ControlFlow;
    options_.onCollapse = [&](std::string_view note) {
      console.notice(note);
      console.json.set("note", std::string(note));
    };
    const rules::RuleSet rules = readRules(rulesFiles_, console);
    const std::string dot = !rule_.empty()    ? drawMatches(console, rules)
                            : !other_.empty() ? drawDiff(console, rules)
                                              : drawModel(console, rules);
    if (!output_.empty()) {
      console.progress.show("laying the graph out");
      converters::savePicture(dot, output_, std::chrono::seconds(seconds_));
      console.json.set("output", output_);
    } else if (console.wantsJson) {
      console.json.set("dot", dot);
    } else {
      console.write(dot);
    }
  }

 private:
  void checkFlags() const {
    const auto refuse = [](bool isWrong, const char* flags) {
      if (isWrong)
        throw UsageError(fmt::format("{} do not go together\nSee `nom dot --help`.", flags));
    };
    const bool collapses = options_.collapse > 0 || !options_.open.empty();
    refuse(!rule_.empty() && (!other_.empty() || fused_), "--match and --diff or --fused");
    refuse(!other_.empty() && view_ != "ops", "--diff and another --view than ops");
    refuse(view_ == "cfg" && (!rule_.empty() || collapses),
           "--view cfg and --match, --collapse or --open");
    refuse(!targetFile_.empty() && (!rule_.empty() || !other_.empty() || view_ == "cfg"),
           "--target and --match, --diff or --view cfg");
    refuse(options_.whole && collapses, "--whole and --collapse or --open");
  }

  /// A model as --rules and --fused leave it.
  NNModule prepared(const std::string& path, Console& console, const rules::RuleSet& rules) {
    NNModule module = readModel(path, console);
    if (fused_) {
      transforms::prepareScript(module, {.rules = rules}, {.opset = repr::kNewestOpset});
      return compile(module, {.rules = rules}).module().copy();
    }
    if (!rulesFiles_.empty()) options_.marked = applyOwnRules(module, rules);
    return module;
  }

  std::string drawModel(Console& console, const rules::RuleSet& rules) {
    const NNModule module = prepared(input_, console, rules);
    if (!targetFile_.empty())
      options_.regions = transforms::findRegions(module, readRules({targetFile_}, console));
    for (const repr::NodeRef op :
         targetFile_.empty() ? module.opsInOrder() : std::vector<repr::NodeRef>()) {
      if (repr::nn::getDef(op).domain() == transforms::kRegionDomain)
        options_.regions.push_back({op});
    }
    return converters::drawModel(module, options_);
  }

  std::string drawMatches(Console& console, const rules::RuleSet& own) {
    const rules::RuleSet& set = setThatHas(rule_, own);
    NNModule module = readModel(input_, console);
    auto [highlights, whole, near] = highlightsFor(tryRule(module, set, rule_));
    options_.highlights = std::move(highlights);
    options_.title = fmt::format("{}: {} match{}, {} near miss{}", rule_, whole,
                                 whole == 1 ? "" : "es", near, near == 1 ? "" : "es");
    console.json.set("matches", whole).set("near_misses", near);
    if (!output_.empty()) console.print("{}", options_.title);
    return converters::drawModel(module, options_);
  }

  std::string drawDiff(Console& console, const rules::RuleSet& rules) {
    const NNModule before = prepared(input_, console, rules);
    const NNModule after = prepared(other_, console, rules);
    const bool areAlike = fileName(input_) == fileName(other_);
    options_.title = fmt::format("{} → {}", areAlike ? input_ : fileName(input_),
                                 areAlike ? other_ : fileName(other_));
    auto [dot, removed, added, changed] = converters::drawDiff(before, after, options_);
    console.json.set("removed", removed).set("added", added).set("changed", changed);
    if (!output_.empty())
      console.print("{} removed, {} added, {} changed", removed, added, changed);
    return std::move(dot);
  }

  std::string input_, output_, view_ = "ops", rule_, other_, targetFile_;
  std::vector<std::string> rulesFiles_;
  PictureOptions options_;
  int seconds_ = 60;
  bool fused_ = false;
};

}  // namespace

std::unique_ptr<Command> dotCommand() { return std::make_unique<Dot>(); }

}  // namespace nom::cli
