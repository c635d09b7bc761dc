// The edges of a script: its inputs and outputs, and the choice of what is known of them.
#include "nomnigraph/Transformations/Script.h"

#include <algorithm>

#include "Lowerer.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Opset.h"
#include "optimize/Folding.h"

namespace nom::transforms {
namespace {

using namespace repr;
using namespace lowering;

const TensorData* sampleFor(NodeRef input, const ScriptOptions& options) {
  const auto found = options.samples.find(nn::getName(input));
  return found == options.samples.end() ? nullptr : &found->second;
}

/// What the text says of an input, and the rest as its sample has it.
Type completed(NodeRef input, const TensorData& sample, bool fixSizes) {
  const Type& declared = nn::getType(input);
  Dims dims = declared.hasRank() ? declared.dims() : Dims(sample.rank());
  const bool fits = dims.size() == sample.rank();
  for (std::size_t axis = 0; fits && axis < dims.size(); ++axis) {
    if (dims[axis].isConstant() || dims[axis].name()) continue;
    dims[axis] = fixSizes ? Dim(sample.shape()[axis]) : Dim();
  }
  return {declared.dtype() == DType::Unknown ? sample.dtype() : declared.dtype(), std::move(dims)};
}

Item declareInput(Builder& e, NodeRef input, const ScriptOptions& options, bool fixSizes) {
  const std::string& name = nn::getName(input);
  const std::string& spelled = script::spelledType(input);
  const TensorData* sample = sampleFor(input, options);
  const Type& declared = nn::getType(input);
  const bool isNumber = spelled == "int" || spelled == "float" || spelled == "bool";
  if (isNumber || spelled == "int[]") {
    // The caller may have it in a narrower type. The length of an int[] is as good as a rank.
    const bool isAlike = sample && categoryOf(sample->dtype()) == categoryOf(declared.dtype());
    const Type type = sample ? completed(input, *sample, true) : declared;
    const NodeRef value = e.input(name, isAlike ? type.withDType(sample->dtype()) : type);
    return make(isNumber ? Kind::Number : Kind::IntList, e.cast(value, declared.dtype()));
  }
  // A module's `self`, which only prim::GetAttr can use.
  if (spelled.starts_with("__torch__.")) return make(Kind::Unset);
  const bool isUntyped = spelled.empty() || spelled == "Tensor" || (spelled == "Tensor?" && sample);
  if (spelled.ends_with('?') && !sample) return make(Kind::None);
  if ((!isUntyped && declared.kind() != Type::Kind::Tensor) || spelled.ends_with("[]")) {
    fail(
        "cannot lower the input %{} : {}; an input is a tensor, an int, a float, a bool or an "
        "int[]",
        printable(name), printable(spelled));
  }
  const Type assumed =
      declared.dtype() == DType::Unknown ? declared.withDType(DType::Float32) : declared;
  return tensor(e.input(name, sample ? completed(input, *sample, fixSizes) : assumed));
}

// The recursion follows tuples, whose nesting is bounded.
void declareOutputs(Builder& builder, const Items& items, std::set<std::string>& names) {
  for (const Item& item : items) {
    if (item->kind == Kind::Tuple || item->kind == Kind::List) {
      declareOutputs(builder, item->items, names);
      continue;
    }
    if (!item->value || item->kind == Kind::Sequence) {
      fail("cannot lower the result %{}: it is {}", printable(item->name), describe(item->kind));
    }
    std::string name = item->name;
    for (std::size_t serial = builder.module().body().terminator()->getInDegree();
         name.empty() || !names.insert(name).second; ++serial) {
      name = fmt::format("output_{}", serial);
    }
    const NodeRef value = item->value;
    builder.output(nn::hasProducer(value) ? value : NodeRef(builder.copy(value)), name);
  }
}

NNModule lowerWith(const NNModule& source, const ScriptOptions& options, bool fixSizes) {
  NNModule module(options.opset);
  Builder e = transforms::foldingBuilder(Builder(module));
  Items inputs;
  std::set<std::string> names;
  for (const NodeRef input : source.inputs()) {
    inputs.push_back(declareInput(e, input, options, fixSizes));
    names.insert(nn::getName(input));
  }
  declareOutputs(e, Lowerer(source).lowerGraph(e, inputs), names);
  // What was computed ahead has left its operators behind.
  Rewriter rw(module);
  eraseDeadOps(rw);
  // PyTorch computes with types that ONNX does not have for every operator.
  tryToLegalize(rw, opsetTarget(module.opset));
  return module;
}

bool hasAllRanks(const std::vector<NodeRef>& values) {
  return std::ranges::all_of(values, &Type::hasRank, nn::getType);
}

void typeInputs(NNModule& module, const ScriptOptions& options) {
  bool changed = false;
  for (const NodeRef input : module.inputs()) {
    const TensorData* sample = sampleFor(input, options);
    const Type& type = nn::getType(input);
    if (!sample || module.info.irVersion != 0 || type.kind() == Type::Kind::Sequence ||
        (type.dtype() != DType::Unknown && type.hasRank())) {
      continue;
    }
    nn::get<Tensor>(input)->setType(completed(input, *sample, options.fixSizes));
    changed = true;
  }
  if (changed) inferTypes(module);
}

}  // namespace

bool isScript(const NNModule& module) { return script::isScript(module); }

NNModule lowerScript(const NNModule& source, const ScriptOptions& options) {
  // Below it, Softmax means something else and sizes cannot be computed.
  constexpr int kOldest = 13;
  if (!isScript(source)) fail("lowerScript: the module is no TorchScript, or is lowered already");
  if (options.opset < kOldest || options.opset > kNewestOpset) {
    fail("TorchScript is lowered to opsets {} to {}, not {}", kOldest, kNewestOpset, options.opset);
  }
  if (!options.samples.empty() && !options.fixSizes) {
    try {
      NNModule dynamic = lowerWith(source, options, false);
      if (hasAllRanks(dynamic.outputs())) return dynamic;
    } catch (const Error&) {
      return lowerWith(source, options, true);
    }
  }
  try {
    return lowerWith(source, options, true);
  } catch (const Refused& error) {
    const bool asksForRank = std::string_view(error.what()).find("rank") != std::string_view::npos;
    if (!asksForRank || !options.samples.empty() || hasAllRanks(source.inputs())) throw;
    fail("{}; sample inputs (--data) give the inputs their ranks", error.what());
  }
}

Report prepareScript(NNModule& module, const OptimizeOptions& passes,
                     const ScriptOptions& options) {
  if (!isScript(module)) {
    typeInputs(module, options);
    return {};
  }
  Report report;
  const bool wantsRules = passes.passes.empty() || std::ranges::count(passes.passes, "rules") > 0;
  // A rewrite may move an operator past a change of what it reads.
  if (wantsRules && !script::changesAnyValue(module)) {
    Rewriter rw(module);
    if (options.listener) rw.addListener(*options.listener);
    for (const std::string& name : passes.skip) rw.skip(name);
    rw.allowAnyType();
    userRules(passes.rules, passes.exact)(rw);
    report = rw.report();
  }
  module = lowerScript(module, options);
  return report;
}

}  // namespace nom::transforms
