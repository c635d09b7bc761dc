#include "Script.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {
namespace {

using namespace repr;

void requireTypedInputs(const NNModule& module) {
  for (const NodeRef input : module.inputs()) {
    const Type& type = nn::getType(input);
    if (type.dtype() != DType::Unknown && (type.hasRank() || type.kind() == Type::Kind::Sequence)) {
      continue;
    }
    fail("ONNX needs the type and rank of the input '{}'; give sample inputs with --data DIR",
         nn::getName(input));
  }
}

}  // namespace

NNModule inOnnxForm(NNModule module) {
  return transforms::isScript(module) ? transforms::lowerScript(module) : std::move(module);
}

Report prepareForOpt(NNModule& module, const transforms::OptimizeOptions& options,
                     const OptRequest& request) {
  const bool isScript = transforms::isScript(module);
  const int opset = request.opset != 0 ? request.opset : module.opset;
  if (isScript && !request.isForOnnx && transforms::optimizePipeline(options).passes.empty())
    return {};
  Report report = transforms::prepareScript(
      module, options, {.samples = request.samples, .opset = opset, .listener = request.listener});
  if (request.verifies && !report.counts.empty()) {
    fail("--verify cannot check '{}', which rewrites TorchScript before it is lowered",
         report.counts.begin()->first);
  }
  if (request.isForOnnx && module.info.irVersion == 0) requireTypedInputs(module);
  return report;
}

void declareOutputRanks(NNModule& module, const Feeds& samples, bool isForOnnx) {
  const std::vector<NodeRef> outputs = module.outputs();
  if (!isForOnnx || module.info.irVersion != 0 || samples.empty() ||
      std::ranges::all_of(outputs, &Type::hasRank, nn::getType) ||
      !std::ranges::all_of(module.opsInOrder(),
                           [](NodeRef op) { return whyNotRunnable(op).empty(); })) {
    return;
  }
  const std::vector<TensorData> results = evaluate(module, samples);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (nn::getType(outputs[index]).hasRank()) continue;
    nn::get<Tensor>(outputs[index])->setType({results[index].dtype(), Dims(results[index].rank())});
  }
}

}  // namespace nom::tasks
