#include "nomnigraph/Converters/Trace.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "Capture.h"
#include "Graphviz.h"
#include "Html.h"
#include "Labels.h"
#include "Paint.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters {
namespace {

using namespace repr;
using namespace scene;
using Nodes = std::vector<NodeRef>;

/// A picture has at most this many of the operators that a step removes or adds, and of others.
constexpr std::size_t kMostChanged = 30, kMostAround = 12, kMostUsersShown = 3;

/// The operators that a step will leave dead, from its roots upwards.
Nodes doomedBy(const Step& step) {
  if (step.erased) return {step.erased};
  std::unordered_map<NodeRef, std::size_t> lostUses;
  std::unordered_set<NodeRef> kept, seen;
  Nodes doomed, candidates;
  for (const auto& [from, to] : step.replacements) {
    kept.insert(to);
    lostUses[from] = from->getOutDegree();
    candidates.push_back(from);
  }
  for (const NodeRef node : step.created) {
    if (!node.isLive() || !nn::is<NeuralNetOperator>(node)) continue;
    for (const NodeRef operand : nn::getInputs(node)) kept.insert(operand);
  }
  const auto isDead = [&](NodeRef value) {
    return !kept.contains(value) && lostUses[value] >= value->getOutDegree();
  };
  for (std::size_t next = 0; next < candidates.size() && doomed.size() < kMostChanged; ++next) {
    const NodeRef op = nn::getProducer(candidates[next]);
    if (!op || nn::hasTrait(op, Trait::Effectful) ||
        !std::ranges::all_of(nn::getOutputs(op), isDead) || !seen.insert(op).second)
      continue;
    doomed.push_back(op);
    for (const NodeRef operand : nn::getInputs(op)) {
      ++lostUses[operand];
      candidates.push_back(operand);
    }
  }
  return doomed;
}

/// The operators that stay, and that the old or the new ones read or feed.
Nodes surroundings(const Step& step, const Nodes& doomed, const Nodes& created) {
  const std::unordered_set<NodeRef> fresh(step.created.begin(), step.created.end());
  Nodes around;
  const auto add = [&](NodeRef op) {
    if (op && around.size() < kMostAround && !fresh.contains(op) &&
        std::ranges::count(doomed, op) + std::ranges::count(around, op) == 0)
      around.push_back(op);
  };
  for (const auto& [from, to] : step.replacements) {
    add(nn::getProducer(from));
    add(nn::getProducer(to));
    for (std::size_t count = 0; const NodeRef user : nn::getConsumers(from)) {
      if (count++ < kMostUsersShown) add(user);
    }
  }
  if (step.derivation) add(nn::getProducer(step.derivation->results.front()));
  for (const Nodes* ops : {&doomed, &created}) {
    for (const NodeRef op : *ops) {
      for (const NodeRef operand : nn::getInputs(op)) {
        if (!isLiteral(operand)) add(nn::getProducer(operand));
      }
    }
  }
  return around;
}

/// `values` are those that the step replaces, or their replacements.
std::string draw(Nodes changed, Mark mark, const Nodes& values, const Nodes& around) {
  const auto isGone = [](NodeRef node) { return !node.isLive(); };
  CaptureOptions how;
  for (const NodeRef op : changed) how.marks[op] = mark;
  for (const NodeRef value : values) {
    if (value.isLive() && isLiteral(value)) how.marks[value] = mark;
  }
  changed.insert(changed.end(), around.begin(), around.end());
  std::erase_if(changed, isGone);
  Scene scene = capture(changed, how);
  // Where the unchanged operators lead is of no interest.
  std::erase_if(scene.wires, [&](const Wire& wire) {
    return !wire.isInside() && scene.boxes[std::min(wire.from, wire.to)].mark == Mark::None;
  });
  scene.isMuted = true;
  return paint(scene, {.hasCaption = false});
}

std::string summaryOf(const Step& step) {
  if (step.erased) return "erases " + clipped(nn::describe(step.erased), 200);
  if (step.derivation)
    return "differentiates " +
           clipped(nn::describe(nn::getProducer(step.derivation->results[0])), 200);
  if (step.replacements.empty()) return "adds operators";
  const auto [from, to] = step.replacements.front();
  const auto about = [](NodeRef value) {
    return clipped(nn::describe(nn::hasProducer(value) ? nn::getProducer(value) : value), 200);
  };
  const std::size_t others = step.replacements.size() - 1;
  return fmt::format("replaces {} by {}{}", about(from), about(to),
                     others > 0 ? ", and " + plural(others, "more value") : "");
}

/// The `<svg>` elements in Graphviz's output. A name cannot hold a tag, as it is escaped.
std::vector<std::string_view> splitPictures(std::string_view text) {
  constexpr std::string_view kEnd = "</svg>";
  std::vector<std::string_view> pictures;
  for (std::size_t start = text.find("<svg"); start != std::string_view::npos;
       start = text.find("<svg", start + 1)) {
    pictures.push_back(text.substr(start, text.find(kEnd, start) + kEnd.size() - start));
  }
  return pictures;
}

}  // namespace

struct Trace::Record {
  struct Rule {
    std::string place, source;
    bool listIfIdle = false;
    std::size_t count = 0;
  };
  struct Drawn {
    std::string rule;
    /// Among all steps, and among those of its rule.
    std::size_t number, numberInRule;
    std::string summary, before, after;
  };
  /// A step that has begun. Another listener may still cancel it.
  struct Pending {
    Drawn drawn;
    Nodes created, values, around;
  };

  Rule& ruleNamed(std::string_view name) {
    const auto found = rules.find(name);
    return found != rules.end() ? found->second : rules[std::string(name)];
  }

  std::string title;
  std::size_t drawnPerRule;
  std::map<std::string, Rule, std::less<>> rules;
  std::vector<Drawn> drawn;
  std::optional<Pending> pending;
  std::size_t steps = 0;
};

Trace::Trace(std::string title, std::size_t drawnPerRule)
    : record_(std::make_unique<Record>(Record{std::move(title), drawnPerRule})) {}

Trace::~Trace() = default;

void Trace::describeRule(const std::string& name, std::string place, std::string source,
                         bool listIfIdle) {
  Record::Rule& rule = record_->ruleNamed(name);
  rule = {std::move(place), std::move(source), listIfIdle, rule.count};
}

void Trace::before(const Step& step) {
  record_->pending.reset();
  const std::size_t count = record_->ruleNamed(step.name).count;
  // A change of the interface has no operators to show.
  if (count >= record_->drawnPerRule || !step.change.empty()) return;
  Record::Pending pending{{std::string(step.name), record_->steps + 1, count + 1, summaryOf(step)}};
  for (const NodeRef node : step.created) {
    if (node.isLive() && nn::is<NeuralNetOperator>(node) && pending.created.size() < kMostChanged)
      pending.created.push_back(node);
  }
  Nodes replaced;
  for (const auto& [from, to] : step.replacements) {
    replaced.push_back(from);
    pending.values.push_back(to);
  }
  const Nodes doomed = doomedBy(step);
  pending.around = surroundings(step, doomed, pending.created);
  pending.drawn.before = draw(doomed, Mark::Removed, replaced, pending.around);
  // One that only hands a result on under its name is foreseen to go, but may stay.
  pending.around.insert(pending.around.end(), doomed.begin(), doomed.end());
  record_->pending = std::move(pending);
}

void Trace::after(const Step& step) {
  ++record_->steps;
  ++record_->ruleNamed(step.name).count;
  if (!record_->pending) return;
  auto& [drawn, created, values, around] = *record_->pending;
  drawn.after = draw(created, Mark::Added, values, around);
  record_->drawn.push_back(std::move(drawn));
  record_->pending.reset();
}

void Trace::save(const std::filesystem::path& page, std::chrono::milliseconds timeLimit) const {
  const Record& record = *record_;
  std::string dot;
  for (const Record::Drawn& step : record.drawn) dot += step.before + step.after;
  const std::string svg = dot.empty() ? "" : render(dot, "svg", timeLimit, " to draw a trace");
  const std::vector<std::string_view> pictures = splitPictures(svg);
  if (pictures.size() != 2 * record.drawn.size())
    fail("Graphviz drew {} of a trace's {} pictures", pictures.size(), 2 * record.drawn.size());

  std::vector<std::pair<std::string, Record::Rule>> rules(record.rules.begin(), record.rules.end());
  std::erase_if(rules,
                [](const auto& each) { return each.second.count == 0 && !each.second.listIfIdle; });
  std::ranges::stable_sort(rules, {}, [](const auto& each) {
    return std::pair(!each.second.listIfIdle, ~each.second.count);
  });
  // All that comes from a model or a rule is text in these elements, and the script only moves it.
  std::string text =
      fmt::format("{}<nav><h1>{}</h1><p>{}, {} drawn</p>\n", startOfTracePage(record.title),
                  html(record.title), plural(record.steps, "rewrite"), record.drawn.size());
  for (const auto& [name, rule] : rules) {
    text += fmt::format(
        R"(<button data-rule="{0}" data-count="{1}" data-place="{2}" data-source="{3}">)"
        "<span>{0}</span><b>{1}</b></button>\n",
        html(name), rule.count, html(rule.place), html(rule.source));
  }
  text += "</nav>\n";
  for (std::size_t index = 0; const Record::Drawn& step : record.drawn) {
    text += fmt::format(
        R"(<template data-rule="{}" data-step="step {} of {}" data-turn="{}" data-summary="{}">)"
        "{}{}</template>\n",
        html(step.rule), step.number, record.steps, step.numberInRule, html(step.summary),
        pictures[index], pictures[index + 1]);
    index += 2;
  }
  std::error_code error;
  if (page.has_parent_path()) std::filesystem::create_directories(page.parent_path(), error);
  if (error) fail("cannot make the folder {}: {}", page.parent_path().string(), error.message());
  writeFile(page, text);
}

}  // namespace nom::converters
