#include "Script.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {
namespace {

using namespace repr;

/// Lists a few of the values from `first` on. The JSON has them all.
void listValues(Account& account, const char* title, const std::string& key,
                const std::vector<NodeRef>& values, std::size_t first) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> names;
  for (std::size_t index = first; index < values.size(); ++index) {
    if (names.size() < kMostShown) {
      account.print("  {:<12} {} {}", names.empty() ? title : "", nn::getName(values[index]),
                    toString(nn::getType(values[index])));
    }
    names.push_back(nn::getName(values[index]));
  }
  if (names.size() > kMostShown)
    account.print("  {:<12} and {} more", "", names.size() - kMostShown);
  account.json.set(key, names);
}

}  // namespace

void grad(Watch& watch, NNModule& module, GradRequest request, KeepGradient keep) {
  Account& account = watch.account;
  GradOptions& options = request.options;
  if (module.info.irVersion == 0) {
    prepareForOpt(
        module, {.rules = options.rules},
        {watch.data(), options.opset, request.isForOnnx, watch.verifies(), watch.trace()});
    declareOutputRanks(module, watch.data(), request.isForOnnx);
  }
  options.runner = [&](transforms::Pipeline& pipeline, NNModule& copy) {
    account.json.set("fired", toJson(watch.run(pipeline, copy).counts));
    watch.verify();
  };
  account.doing("differentiating");
  const std::size_t before = totalOf(countOperators(module));
  account.json.set("forward_nodes", before);
  const auto handOver = [&](const NNModule& result, bool isBackward) {
    const std::size_t nodes = totalOf(countOperators(result));
    account.print("{}: {} operators; the model has {}", keep(result, isBackward), nodes, before);
    account.json.set(isBackward ? "backward_nodes" : "nodes", nodes);
  };
  const auto conclude = [&](const NNModule& result) {
    watch.reportVerification();
    account.json.set("opset", std::int64_t{result.opset});
    if (options.opset == 0 && result.opset != module.opset) {
      account.notice(fmt::format("the opset rose from {} to {}, which the gradient needs",
                                 module.opset, result.opset));
    }
  };
  if (!request.splits) {
    const NNModule joint = withGradients(module, options);
    handOver(joint, false);
    listValues(account, "new inputs", "inputs", joint.inputs(), module.inputs().size());
    listValues(account, "gradients", "gradients", joint.outputs(), module.outputs().size());
    return conclude(joint);
  }
  const Gradient pair = splitGradients(module, options);
  // The forward model may replace the original, so it is the one that waits for the other.
  handOver(pair.df, true);
  listValues(account, "inputs", "inputs", pair.df.inputs(), 0);
  listValues(account, "gradients", "gradients", pair.df.outputs(), 0);
  handOver(pair.f, false);
  listValues(account, "new outputs", "saved", pair.f.outputs(), pair.f_real_outputs);
  conclude(pair.f);
}

}  // namespace nom::tasks
