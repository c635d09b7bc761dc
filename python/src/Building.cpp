// Adding operators, and the steps of a pass.
#include <algorithm>

#include "Arrays.h"
#include "Views.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::python {
namespace {

using namespace repr;
using rules::detail::Argument;

/// Sets a variable until the end of a scope.
template <typename T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

/// Calls `work` with the place where operators go. For a Builder, each call is a step of its own.
void atBuilder(Lease& lease, FunctionRef<void(Builder&)> work) {
  lease.require();
  if (lease.isAdding) fail("an operator cannot be added while the types of another are worked out");
  if (!lease.builder && !(lease.kept && lease.rewriter)) {
    fail(
        "operators can be added in a rule, by a Builder, and inside "
        "`rw.replace(value, lambda op: ...)`, but not here");
  }
  const Scoped adding(lease.isAdding, true);
  if (lease.builder) return work(*lease.builder);
  lease.rewriter->append([&](Builder& builder) {
    work(builder);
    return Rewriter::Addition();
  });
}

/// Has a user's function build with this builder.
std::vector<NodeRef> builtBy(const GraphView& graph, Builder& builder, nb::handle function,
                             const std::vector<NodeRef>& parameters = {}) {
  const Scoped here(graph.lease->builder, &builder);
  const Scoped adding(graph.lease->isAdding, false);
  std::vector<NodeRef> results;
  inPython([&] {
    results = resultsFrom(
        graph, function(helper("_building", "Ops")(graph), *viewList(graph.lease, parameters)));
  });
  return results;
}

const OpDef& definitionOf(const GraphView& graph, const std::string& name) {
  const NNModule& module = graph.module();
  for (const auto& function : module.info.functions) {
    if (function->name == name) return *function;
  }
  const Registry& registry = graph.lease->registry ? *graph.lease->registry : Registry::standard();
  const OpDef* def = registry.find(name, module.opset);
  return def ? *def : registry.named(name);
}

Argument argumentFrom(const GraphView& graph, nb::handle object, AttributeKind kind) {
  if (nb::isinstance<ValueView>(object) || nb::isinstance<NodeView>(object))
    return {graph.ownValue(object)};
  return {.literal = attributeFrom(object, kind)};
}

AttributeValue settingFrom(const OpDef& def, const AttributeDef& known, nb::handle object) {
  AttributeValue value = attributeFrom(object, known.kind);
  const auto* text = std::get_if<std::string>(&value);
  if (text && !known.choices.empty() &&
      std::ranges::count(known.choices, *text, &Choice::value) == 0) {
    fail("the {} of {} cannot be '{}', but only: {}", known.name, def.name, *text,
         join(known.choices, ", ", &Choice::value));
  }
  return value;
}

struct Call {
  std::vector<Argument> arguments;
  Attributes attributes;
  /// The functions that fill the operator's blocks, in the order of its definition.
  std::vector<nb::object> blocks;
};

/// A mistake in the names is an error, where a refusal would only make a rule decline.
Call callFrom(const GraphView& graph, const OpDef& def, const nb::tuple& operands,
              const nb::dict& keywords) {
  Call call{.blocks = std::vector<nb::object>(def.blocks.size())};
  if (operands.size() > 0 && !def.operandAt(operands.size() - 1))
    fail("{} takes at most {}", def.name, plural(def.operands.size(), "operand"));
  for (const nb::handle each : operands)
    call.arguments.push_back(argumentFrom(graph, each, AttributeKind::Any));
  for (const auto& [key, given] : keywords) {
    const auto name = castFor<std::string>("the name of an attribute", key);
    const auto block = std::ranges::find(def.blocks, name);
    if (block != def.blocks.end()) {
      call.blocks[block - def.blocks.begin()] = nb::borrow(given);
    } else if (const AttributeDef* known = def.findAttribute(name)) {
      if (!given.is_none()) call.attributes.push_back({name, settingFrom(def, *known, given)});
    } else if (const std::optional<std::size_t> index = def.findOperand(name)) {
      if (*index < operands.size()) fail("{} is given its operand '{}' twice", def.name, name);
      call.arguments.resize(std::max(call.arguments.size(), *index + 1));
      call.arguments[*index] = argumentFrom(graph, given, def.operands[*index].asAttribute);
    } else {
      std::vector<std::string> names = def.blocks;
      for (const AttributeDef& each : def.attributes) names.push_back(each.name);
      for (const OperandDef& each : def.operands) names.push_back(each.name);
      fail("{} has no attribute or operand '{}'{}", def.name, name, didYouMean(name, names));
    }
  }
  while (!call.arguments.empty() && !call.arguments.back().value &&
         !hasValue(call.arguments.back().literal))
    call.arguments.pop_back();
  return call;
}

std::vector<NodeRef> withBlocks(const GraphView& graph, Builder& builder, const OpDef& def,
                                const std::vector<NodeRef>& operands, const Call& call) {
  const bool loops = def.has(Trait::Loops);
  if (!loops && !def.has(Trait::Branches)) fail("{} cannot be built from Python", def.name);
  const NodeRef op = builder.begin(def, operands, call.attributes);
  std::size_t count = 0;
  try {
    for (std::size_t index = 0; index < def.blocks.size(); ++index) {
      if (!call.blocks[index].is_valid()) fail("{} lacks its '{}'", def.name, def.blocks[index]);
      Builder inner = builder.addBlock(op, def.blocks[index]);
      std::vector<NodeRef> parameters;
      if (loops)
        parameters = {inner.input("", {DType::Int64, {}}), inner.input("", {DType::Bool, {}})};
      for (std::size_t at = 2; loops && at < operands.size(); ++at)
        parameters.push_back(inner.input("", nn::getType(operands[at]).withoutSizes()));
      const std::vector<NodeRef> results = builtBy(graph, inner, call.blocks[index], parameters);
      if (results.size() < std::max<std::size_t>(parameters.size(), loops ? 3 : 2) - 1 ||
          (index > 0 && results.size() != count))
        fail("the {} of {} cannot return {}", def.blocks[index], def.name,
             plural(results.size(), "value"));
      // ONNX wants each result of a block to be made inside it.
      for (const NodeRef each : results)
        inner.give({nn::getDefiningBlock(each) == &inner.block() ? each : inner.copy(each)});
      count = results.size() - (loops ? 1 : 0);
    }
  } catch (...) {
    // The caller may catch this and go on.
    repr::detail::Editor::erase(builder.module().dataFlow, op);
    throw;
  }
  return builder.finish(op, count);
}

/// Returns one value, or a list if there are several.
nb::object addOperator(const GraphView& graph, const std::string& name, const nb::tuple& operands,
                       const nb::dict& keywords, std::size_t count) {
  constexpr std::size_t kMostResults = 1 << 16;
  if (count == 0 || count > kMostResults) fail("{} cannot have {}", name, plural(count, "result"));
  const OpDef& def = definitionOf(graph, name);
  const Call call = callFrom(graph, def, operands, keywords);
  std::vector<NodeRef> results;
  atBuilder(*graph.lease, [&](Builder& builder) {
    const std::vector<NodeRef> values =
        rules::detail::operandsOf(def, call.arguments, builder, nullptr);
    results = def.blocks.empty() ? builder.ops(count, def, values, call.attributes)
                                 : withBlocks(graph, builder, def, values, call);
  });
  return results.size() == 1 ? viewObject(graph.lease, results[0]) : viewList(graph.lease, results);
}

nb::object addConstant(const GraphView& graph, nb::handle array, const std::string& name) {
  const TensorData data = copyOfTensor(tensorOf(array));
  NodeRef made;
  atBuilder(*graph.lease, [&](Builder& builder) { made = builder.constant(data, name); });
  return viewObject(graph.lease, made);
}

Rewriter& rewriterOf(const GraphView& graph) {
  graph.lease->require();
  if (!graph.lease->rewriter || graph.lease->builder || graph.lease->isAdding)
    fail("only a pass or a Builder can do this, and not inside another step");
  return *graph.lease->rewriter;
}

bool replace(const GraphView& graph, nb::handle old, nb::handle with) {
  Rewriter& rw = rewriterOf(graph);
  const NodeRef subject = graph.own(old);
  const bool isValue = nn::is<Tensor>(subject);
  std::vector<NodeRef> olds = isValue ? std::vector{subject} : nn::getOutputs(subject);
  std::erase_if(olds, nn::isAbsent);
  NodeRef at = isValue ? nn::getProducer(subject) : subject;
  if (!at) {
    const Block* home = nn::getDefiningBlock(subject);
    at = (home ? *home : rw.module().body()).firstInstruction();
  }
  const bool isMade = rw.apply(at, [&](Edit& edit) {
    const Scoped<Builder*> here(graph.lease->builder, &edit);
    const std::vector<NodeRef> news =
        PyCallable_Check(with.ptr()) ? builtBy(graph, edit, with) : resultsFrom(graph, with);
    if (!news.empty() && news.size() != olds.size())
      fail("{} cannot replace {}", plural(news.size(), "value"), plural(olds.size(), "value"));
    for (std::size_t index = 0; index < news.size(); ++index)
      edit.replace(olds[index], news[index]);
  });
  if (const auto& refusal = rw.lastRefusal();
      refusal && refusal->cause() != Refusal::Cause::NoChange)
    throw Refusal(*refusal);
  return isMade;
}

GraphView startBuilding(int opset, const rules::RuleSet& rules) {
  if (opset < kOldestOpset || opset > kNewestOpset)
    fail("the opset must be from {} to {}, not {}", kOldestOpset, kNewestOpset, opset);
  const auto module = std::make_shared<NNModule>(opset);
  return {std::make_shared<Lease>(Lease{.module = module.get(),
                                        .kept = module,
                                        .thread = std::this_thread::get_id(),
                                        .rewriter = std::make_shared<Rewriter>(*module),
                                        .registry = std::make_shared<Registry>(rules.registry())})};
}

}  // namespace

std::vector<NodeRef> resultsFrom(const GraphView& graph, nb::handle returned) {
  std::vector<NodeRef> results;
  if (returned.is_none()) return results;
  const bool isMany = nb::isinstance<nb::list>(returned) || nb::isinstance<nb::tuple>(returned);
  for (const nb::handle each : isMany ? nb::tuple(returned) : nb::make_tuple(returned)) {
    const bool isArray = nb::hasattr(each, "__array__") || nb::hasattr(each, "__dlpack__");
    results.push_back(graph.ownValue(isArray ? addConstant(graph, each, "") : nb::borrow(each)));
  }
  return results;
}

void bindArithmetic(nb::class_<ValueView>& value) {
  const auto apply = [](const ValueView& view, const char* name, const nb::tuple& operands) {
    return addOperator({view.lease}, name, operands, nb::dict(), 1);
  };
  for (const auto& [sign, name] : {std::pair{"add", "Add"},
                                   {"sub", "Sub"},
                                   {"mul", "Mul"},
                                   {"truediv", "Div"},
                                   {"pow", "Pow"},
                                   {"matmul", "MatMul"}}) {
    value.def(fmt::format("__{}__", sign).c_str(),
              [apply, op = name](const ValueView& a, nb::handle b) {
                return apply(a, op, nb::make_tuple(a, b));
              });
    value.def(fmt::format("__r{}__", sign).c_str(),
              [apply, op = name](const ValueView& a, nb::handle b) {
                return apply(a, op, nb::make_tuple(b, a));
              });
  }
  value.def("__neg__", [apply](const ValueView& a) { return apply(a, "Neg", nb::make_tuple(a)); });
  // So that `array * value` is left to the value.
  value.attr("__array_ufunc__") = nb::none();
}

void bindBuilding(nb::module_& module) {
  using G = const GraphView&;
  using nb::arg;
  module.def("add_operator", addOperator)
      .def("add_constant", addConstant)
      .def("replace", replace, arg(), arg(), arg().none())
      .def("erase", [](G graph, nb::handle node) { rewriterOf(graph).eraseOp(graph.own(node)); })
      .def(
          "add_input",
          [](G graph, const std::string& name, nb::handle dtype, nb::handle shape) {
            const Type type =
                typeFrom(dtype, shape, [](const std::string& size) { return Dim::named(size); });
            if (name.empty()) fail("an input needs a name");
            return viewObject(graph.lease, rewriterOf(graph).addInput(name, type));
          },
          arg(), arg(), arg(), arg().none())
      .def("add_output",
           [](G graph, nb::handle value, const std::string& name) {
             return viewObject(graph.lease,
                               rewriterOf(graph).addOutput(graph.ownValue(value), name));
           })
      .def("drop_input",
           [](G graph, nb::handle value) { rewriterOf(graph).dropInput(graph.ownValue(value)); })
      .def("drop_output", [](G graph, std::size_t index) { rewriterOf(graph).dropOutput(index); })
      .def("rename",
           [](G graph, nb::handle value, const std::string& name) {
             rewriterOf(graph).rename(graph.ownValue(value), name);
           })
      .def("start_building", startBuilding)
      .def("finish_building",
           [](G graph) { return GraphView::of(rewriterOf(graph).module().copy()); });
}

}  // namespace nom::python
