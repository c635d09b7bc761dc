#include "nomnigraph/Tasks/Reports.h"

#include <algorithm>
#include <set>

#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::tasks {
namespace {

using namespace repr;

void listEnds(Account& account, const std::string& title, const std::vector<NodeRef>& values) {
  account.print("{}", title);
  std::vector<Json> rows;
  for (const NodeRef value : values) {
    const std::string type = toString(nn::getType(value));
    const bool hasDefault = nn::get<Tensor>(value)->getDefault() != nullptr;
    account.print("  {}: {}{}", nn::getName(value), type, hasDefault ? " (has a default)" : "");
    rows.emplace_back()
        .set("name", nn::getName(value))
        .set("type", type)
        .set("has_default", hasDefault);
  }
  account.json.set(title, rows);
}

void listWeights(Account& account, const NNModule& module) {
  std::size_t tensors = 0, bytes = 0;
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (!nn::is<Tensor>(node)) continue;
    const TensorData* data =
        nn::getConstant(node) ? nn::getConstant(node) : nn::get<Tensor>(node)->getDefault();
    if (!data) continue;
    ++tensors;
    bytes += data->bytes().size();
  }
  account.print("weights    {} in {}", byteCount(bytes), plural(tensors, "tensor"));
  account.json.set("weight_bytes", bytes);
}

void listOperators(Account& account, const NNModule& module) {
  const OperatorCounts counts = countOperators(module);
  std::set<std::string> unknown, notRunnable;
  for (const NodeRef op : module.opsInOrder()) {
    if (nn::hasTrait(op, Trait::Unknown)) unknown.insert(nn::getName(op));
    if (!whyNotRunnable(op).empty()) notRunnable.insert(nn::getName(op));
  }
  std::vector<std::pair<std::string, std::size_t>> byCount(counts.begin(), counts.end());
  std::ranges::stable_sort(byCount, std::greater(), &decltype(byCount)::value_type::second);
  account.print("operators  {}", totalOf(counts));
  for (const auto& [name, count] : byCount) {
    const char* remark = unknown.contains(name)       ? "  (unknown)"
                         : notRunnable.contains(name) ? "  (cannot be run)"
                                                      : "";
    account.print("  {:>7}  {}{}", count, name, remark);
  }
  account.json.set("operators", toJson(counts));
  account.json.set("not_runnable", std::vector(notRunnable.begin(), notRunnable.end()));
}

void listOutline(Account& account, const NNModule& module) {
  constexpr std::size_t kMostShown = 60;
  const std::vector<converters::OutlinePart> parts = converters::outline(module);
  std::vector<Json> rows;
  account.print("\n{:<46} {:>9} {:>11} {:>14}", "outline", "operators", "parameters",
                "multiply-adds");
  for (const auto& [depth, title, layers, operators, parameters, multiplyAdds] : parts) {
    rows.emplace_back()
        .set("depth", depth)
        .set("title", title)
        .set("layers", layers)
        .set("operators", operators)
        .set("parameters", static_cast<std::size_t>(parameters))
        .set("multiply_adds", multiplyAdds);
    if (rows.size() > kMostShown) continue;
    const auto shown = [](double count) { return count == 0 ? "" : roughly(count); };
    account.print("{:<46} {:>9} {:>11} {:>14}",
                  fmt::format("{:{}}{}{}", "", 2 * depth + 2, title,
                              layers > 0 ? fmt::format("  × {}", layers) : ""),
                  operators, shown(parameters), shown(multiplyAdds));
  }
  if (rows.size() > kMostShown) account.print("  and {} more", rows.size() - kMostShown);
  const auto varies = [](NodeRef input) { return !nn::getType(input).staticShape(); };
  if (parts.front().multiplyAdds > 0 && std::ranges::any_of(module.inputs(), varies))
    account.print("  Multiply-adds count each size that varies as 1.");
  account.json.set("outline", rows);
}

std::vector<Json> listSteps(Account& account, const std::vector<rules::StatementInfo>& steps) {
  std::vector<Json> rows;
  for (const rules::StatementInfo& step : steps) {
    account.print("  {} ({})\n{}", step.name, step.place, indented(step.source, 6));
    rows.emplace_back()
        .set("name", step.name)
        .set("place", step.place)
        .set("source", step.source)
        .set("approx", step.isApprox);
  }
  return rows;
}

std::vector<rules::StatementInfo> ownSteps(const transforms::Pipeline& pipeline) {
  std::vector<rules::StatementInfo> steps = pipeline.rules.rules();
  std::ranges::copy(pipeline.rules.gradients(), std::back_inserter(steps));
  return steps;
}

}  // namespace

OperatorCounts countOperators(const NNModule& module) {
  OperatorCounts counts;
  for (const NodeRef op : module.opsInOrder()) ++counts[nn::getName(op)];
  return counts;
}

std::size_t totalOf(const OperatorCounts& counts) {
  std::size_t total = 0;
  for (const auto& entry : counts) total += entry.second;
  return total;
}

std::string countedNames(const std::vector<std::string>& names) {
  OperatorCounts counts;
  for (const std::string& name : names) ++counts[name];
  return join(counts, ", ",
              [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); });
}

void printInterface(Account& account, const repr::NNModule& module, Json& json,
                    std::size_t indent) {
  for (const auto& [title, values] :
       {std::pair{"inputs", module.inputs()}, {"outputs", module.outputs()}}) {
    Json types;
    account.print("{:{}}{}", "", indent, title);
    for (const repr::NodeRef value : values) {
      account.print("{:{}}  {}: {}", "", indent, repr::nn::getName(value),
                    toString(repr::nn::getType(value)));
      types.set(repr::nn::getName(value), toString(repr::nn::getType(value)));
    }
    json.set(title, types);
  }
}

void reportUnknown(Account& account, const repr::NNModule& module) {
  // An operator's reason and count, in the order of the names.
  std::map<std::string, std::pair<std::string, std::size_t>> unknown;
  for (const repr::NodeRef op : module.opsInOrder()) {
    if (!repr::nn::hasTrait(op, repr::Trait::Unknown)) continue;
    auto& [why, count] = unknown[repr::nn::getName(op)];
    if (count++ == 0) why = repr::nn::whyUnknown(op, module.opset);
  }
  // A script's operators are all unknown until it is lowered.
  const bool isShown = !unknown.empty() && !transforms::isScript(module);
  if (isShown) account.print("\nThese operators are not understood, and are kept as they are:");
  std::vector<std::string> names;
  Json reasons;
  for (const auto& [name, entry] : unknown) {
    if (isShown) account.print("  {:>7}  {}: {}", entry.second, name, entry.first);
    names.push_back(name);
    reasons.set(name, entry.first);
  }
  account.json.set("unknown", names).set("why_unknown", reasons);
}

void describeModel(Account& account, const NNModule& module) {
  std::string others;
  for (const auto& [domain, version] : module.info.domains) {
    if (!domain.empty()) others += fmt::format(", {} {}", domain, version);
  }
  account.print("opset      {}{} (IR version {})", module.opset, others, module.info.irVersion);
  account.json.set("opset", std::int64_t{module.opset}).set("ir_version", module.info.irVersion);
  listEnds(account, "inputs", module.inputs());
  listEnds(account, "outputs", module.outputs());
  listWeights(account, module);
  listOperators(account, module);
  listOutline(account, module);
  reportUnknown(account, module);
}

void listPipeline(Account& account, const transforms::Pipeline& pipeline) {
  account.print("passes");
  std::vector<Json> passes;
  for (const transforms::Pass& pass : pipeline.passes) {
    account.print("  {:<12} {}", pass.name, pass.summary);
    passes.emplace_back().set("name", pass.name).set("summary", pass.summary);
  }
  const std::vector<rules::StatementInfo> own = ownSteps(pipeline);
  if (!own.empty()) account.print("\nyour rules");
  account.json.set("passes", passes).set("rules", listSteps(account, own));
  account.print("\nbuilt-in rules");
  account.json.set("built_in", listSteps(account, pipeline.builtInSteps()));
}

}  // namespace nom::tasks
