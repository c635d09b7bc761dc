#include <algorithm>
#include <set>

#include "Inputs.h"
#include "Reports.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

using namespace repr;

void listValues(Console& console, const std::string& title, const std::vector<NodeRef>& values) {
  console.print("{}", title);
  std::vector<Json> rows;
  for (const NodeRef value : values) {
    const std::string type = toString(nn::getType(value));
    const bool hasDefault = nn::get<Tensor>(value)->getDefault() != nullptr;
    console.print("  {}: {}{}", nn::getName(value), type, hasDefault ? " (has a default)" : "");
    rows.emplace_back()
        .set("name", nn::getName(value))
        .set("type", type)
        .set("has_default", hasDefault);
  }
  console.json.set(title, rows);
}

void listWeights(Console& console, const NNModule& module) {
  std::size_t tensors = 0, bytes = 0;
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (!nn::is<Tensor>(node)) continue;
    const TensorData* data =
        nn::getConstant(node) ? nn::getConstant(node) : nn::get<Tensor>(node)->getDefault();
    if (!data) continue;
    ++tensors;
    bytes += data->bytes().size();
  }
  console.print("weights    {} in {}", byteCount(bytes), plural(tensors, "tensor"));
  console.json.set("weight_bytes", bytes);
}

void listOperators(Console& console, const NNModule& module) {
  const OperatorCounts counts = countOperators(module);
  std::set<std::string> unknown, notRunnable;
  for (const NodeRef op : module.opsInOrder()) {
    if (nn::hasTrait(op, Trait::Unknown)) unknown.insert(nn::getName(op));
    if (!whyNotRunnable(op).empty()) notRunnable.insert(nn::getName(op));
  }
  std::vector<std::pair<std::string, std::size_t>> byCount(counts.begin(), counts.end());
  std::ranges::stable_sort(byCount, std::greater(), &decltype(byCount)::value_type::second);
  console.print("operators  {}", totalOf(counts));
  for (const auto& [name, count] : byCount) {
    const char* remark = unknown.contains(name)       ? "  (unknown)"
                         : notRunnable.contains(name) ? "  (cannot be run)"
                                                      : "";
    console.print("  {:>7}  {}{}", count, name, remark);
  }
  console.json.set("operators", toJson(counts));
  console.json.set("not_runnable", std::vector(notRunnable.begin(), notRunnable.end()));
}

class Info final : public Command {
 public:
  Description describe() override {
    return {"info",
            "Describe a model: inputs, outputs, operators, weights",
            "  nom info model.onnx\n  nom info model.onnx --json",
            {modelFlag(input_)}};
  }

  void run(Console& console) override {
    const NNModule module = readModel(input_, console);
    std::string others;
    for (const auto& [domain, version] : module.info.domains) {
      if (!domain.empty()) others += fmt::format(", {} {}", domain, version);
    }
    console.print("opset      {}{} (IR version {})", module.opset, others, module.info.irVersion);
    console.json.set("opset", std::int64_t{module.opset}).set("ir_version", module.info.irVersion);
    listValues(console, "inputs", module.inputs());
    listValues(console, "outputs", module.outputs());
    listWeights(console, module);
    listOperators(console, module);
    reportUnknown(console, module);
  }

 private:
  std::string input_;
};

}  // namespace

std::unique_ptr<Command> infoCommand() { return std::make_unique<Info>(); }

}  // namespace nom::cli
