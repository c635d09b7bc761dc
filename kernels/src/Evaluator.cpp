#include "nomnigraph/Kernels/Evaluator.h"

#include <algorithm>

#include "nomnigraph/Internal/Draws.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Schedule.h"

namespace nom {
namespace {

using namespace repr;

/// A function is as runnable as its body. One that cannot be expanded yet will tell when it runs.
std::string whyBodyNotRunnable(NodeRef op, Device device) {
  std::vector<Operand> operands;
  for (const NodeRef operand : nn::getInputs(op)) operands.push_back({&nn::getType(operand)});
  std::optional<NNModule> body;
  try {
    body = expandBody(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree());
  } catch (const Error&) {
    return "";
  }
  for (const NodeRef inner : body->opsInOrder()) {
    const std::string why = whyNotRunnable(inner, device);
    if (!why.empty()) return fmt::format("{} (inside {})", why, nn::getName(op));
  }
  return "";
}

}  // namespace

void kernels::runPlain(KernelCall& call) {
  const OpDef& def = call.op.getDef();
  if (const Kernel kernel = findKernel(def)) return runKernel(kernel, call);
  if (!def.body) fail("there is no kernel for it");
  if (def.meta) call.resultType();

  std::vector<RunValue> inputs;
  std::vector<Type> types;
  std::vector<Operand> operands;
  types.reserve(call.inputs.size());
  for (const RunValue* value : call.inputs) {
    inputs.push_back(*value);
    operands.push_back({&types.emplace_back(value->type())});
  }
  const NNModule body = expandBody(call.op, operands, call.results.size());
  // The operators of this body are gone after the call, so they get generators of their own.
  std::optional<Draws> draws;
  if (call.context.draws && def.isFunction()) draws.emplace(call.context.draws->nextSeed());
  const Context inner{.buffers = call.context.buffers,
                      .threads = call.context.threads,
                      .draws = draws ? &*draws : nullptr};
  std::ranges::move(Schedule(body).run(std::move(inputs), inner), call.results.begin());
}

bool hasKernel(const OpDef& def, Device device) {
  if (def.cpu || def.cuda) return device == Device::Cpu ? bool(def.cpu) : bool(def.cuda);
  return !def.blocks.empty() || kernels::findKernel(def);
}

std::string whyNotRunnable(NodeRef op, Device device) {
  const OpDef& def = nn::getDef(op);
  const bool isPrimitive = hasKernel(def, device);
  if (!isPrimitive && !def.body) {
    if (def.has(Trait::Unknown)) return "the operator " + def.name;
    return fmt::format("{} (it has no kernel for {})", def.name,
                       device == Device::Cpu ? "the CPU" : "CUDA");
  }
  for (const auto& values : {nn::getInputs(op), nn::getOutputs(op)}) {
    for (const NodeRef value : values) {
      const DType dtype = nn::getType(value).dtype();
      if (dtype != DType::Unknown &&
          !(isSequence(value) ? isComputable(dtype) : holdsNumbers(dtype))) {
        return fmt::format("{} on the type {}", def.name, toString(dtype));
      }
    }
  }
  return def.isFunction() && !isPrimitive ? whyBodyNotRunnable(op, device) : "";
}

std::vector<TensorData> evaluate(const NNModule& module, const Feeds& feeds) {
  return kernels::Schedule(module).run(feeds, {});
}

std::vector<TensorData> evaluateOperator(const NeuralNetOperator& op,
                                         std::span<const TensorData> operands,
                                         std::size_t resultCount) {
  NNModule module(op.getDef().until);
  Builder builder(module);
  std::vector<NodeRef> values;
  for (const TensorData& operand : operands)
    values.push_back(operand ? builder.constant(operand) : builder.absent());
  if (!op.getDef().blocks.empty())
    fail("evaluateOperator: {} has blocks; evaluate its module", op.getName());
  for (const NodeRef result : builder.ops(resultCount, op.getDef(), values, op.getAttributes())) {
    builder.output(result);
  }
  return evaluate(module, {});
}

}  // namespace nom
