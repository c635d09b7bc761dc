#include "Views.h"

#include <algorithm>

#include "Arrays.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::python {
namespace {

using namespace repr;

const Block& blockOf(const BlockView& view) {
  return *nn::get<Instruction>(view.get())->getBlock();
}

nb::object blockObject(const LeaseRef& lease, const Block* block) {
  return block ? nb::cast(BlockView{{lease, block->terminator()}}) : nb::none();
}

const NeuralNetOperator& operatorOf(const NodeView& view) {
  return *nn::get<NeuralNetOperator>(view.get());
}

template <typename V>
nb::class_<V> viewClass(nb::module_& module, const char* name, const char* doc,
                        std::string (*describe)(const V&)) {
  return nb::class_<V>(module, name, doc)
      .def(
          "__eq__", [](const V& a, const V& b) { return a.lease == b.lease && a.node == b.node; },
          nb::is_operator())
      .def("__hash__", [](const V& view) { return view.node.id(); })
      .def("__repr__", [=](const V& view) {
        try {
          return fmt::format("<{} {}>", name, printable(describe(view)));
        } catch (const Error&) {
          return fmt::format("<{} that cannot be used any more>", name);
        }
      });
}

void bindNode(nb::module_& module) {
  using V = const NodeView&;
  viewClass<NodeView>(module, "Node", "One operator in a graph.",
                      [](V view) { return nn::describe(view.get()); })
      .def_prop_ro(
          "op_type", [](V view) { return std::string(nn::getDef(view.get()).shortName()); },
          "What it does, such as 'Add'.")
      .def_prop_ro(
          "domain", [](V view) { return std::string(nn::getDef(view.get()).domain()); },
          "The domain of its operator; that of ONNX is empty.")
      .def_prop_ro(
          "name", [](V view) { return operatorOf(view).getLabel(); },
          "What the model calls this node. It may be empty.")
      .def_prop_ro(
          "inputs", [](V view) { return viewList(view.lease, nn::getInputs(view.get())); },
          "Its operands, with None for one that is left out.")
      .def_prop_ro(
          "outputs", [](V view) { return viewList(view.lease, nn::getOutputs(view.get())); },
          "Its results, with None for one that is left out.")
      .def_prop_ro(
          "attributes",
          [](V view) { return nb::steal(PyDictProxy_New(attributesOf(operatorOf(view)).ptr())); },
          "Its attributes by name, with the defaults of those that it does not give.")
      .def_prop_ro(
          "block", [](V view) { return blockObject(view.lease, operatorOf(view).getBlock()); },
          "The block that it stands in.")
      .def_prop_ro(
          "blocks",
          [](V view) {
            const nb::dict blocks;
            for (const auto& each : operatorOf(view).getBlocks())
              blocks[nb::cast(each->name())] = blockObject(view.lease, each.get());
            return blocks;
          },
          "The branches of an If, or the body of a Loop, by name.")
      .def_prop_ro(
          "is_alive",
          [](V view) { return !view.lease->isOver && (view.lease->require(), view.node.isLive()); },
          "False once a rewrite has erased it.");
}

void bindValue(nb::module_& module) {
  using V = const ValueView&;
  nb::class_<ValueView> value = viewClass<ValueView>(
      module, "Value", "A tensor that flows between operators, an input, or a constant.",
      [](V view) {
        return fmt::format("'{}' {}", nn::getName(view.get()), toString(nn::getType(view.get())));
      });
  const auto elements = [](const TensorData* data) { return data ? viewOf(*data) : nb::none(); };
  value.def_prop_ro(
           "name", [](V view) { return nn::getName(view.get()); }, "It may be empty.")
      .def_prop_ro(
          "dtype", [](V view) { return dtypeObject(nn::getType(view.get()).dtype()); },
          "The NumPy type of its elements, or None if that is unknown.")
      .def_prop_ro(
          "shape", [](V view) { return shapeObject(nn::getType(view.get())); },
          "Each size as a number, as a formula in named sizes, or as None if it is unknown.\n"
          "The shape is None if the rank is unknown.")
      .def_prop_ro(
          "constant", [=](V view) { return elements(nn::getConstant(view.get())); },
          "The elements of a constant as a read-only array, or None.")
      .def_prop_ro(
          "default", [=](V view) { return elements(nn::get<Tensor>(view.get())->getDefault()); },
          "What an input is if it is not fed, or None.")
      .def_prop_ro(
          "producer", [](V view) { return viewObject(view.lease, nn::getProducer(view.get())); },
          "The node that makes it; None for an input or a constant.")
      .def_prop_ro(
          "consumers", [](V view) { return viewList(view.lease, nn::getConsumers(view.get())); },
          "The nodes that read it, once for each use.")
      .def_prop_ro(
          "is_input", [](V view) { return nn::get<Tensor>(view.get())->isParameter(); },
          "Whether it is an input of the model or of a block.")
      .def_prop_ro(
          "is_output",
          [](V view) { return view.get()->getOutDegree() > nn::getConsumers(view.get()).size(); },
          "Whether the model or a block returns it.");
  bindArithmetic(value);
}

void bindBlock(nb::module_& module) {
  using V = const BlockView&;
  viewClass<BlockView>(module, "Block",
                       "A list of nodes: a model's body, a branch, or a loop's body.",
                       [](V view) {
                         return fmt::format("'{}' of {}", blockOf(view).name(),
                                            plural(blockOf(view).operators().size(), "node"));
                       })
      .def_prop_ro(
          "name", [](V view) { return blockOf(view).name(); }, "Such as 'then_branch'.")
      .def_prop_ro(
          "nodes", [](V view) { return viewList(view.lease, blockOf(view).operators()); },
          "Its nodes in order, without those of inner blocks.")
      .def_prop_ro(
          "inputs", [](V view) { return viewList(view.lease, blockOf(view).parameters()); },
          "Its parameters.")
      .def_prop_ro(
          "outputs", [](V view) { return viewList(view.lease, blockOf(view).results()); },
          "The values that it returns.")
      .def_prop_ro(
          "owner", [](V view) { return viewObject(view.lease, blockOf(view).owner()); },
          "The node that holds it; None for a model's body.");
}

nb::object valueNamed(const GraphView& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const NodeRef node : graph.module().dataFlow.getMutableNodes()) {
    if (!nn::is<Tensor>(node) || nn::getName(node).empty()) continue;
    if (nn::getName(node) == name) return viewObject(graph.lease, node);
    names.push_back(nn::getName(node));
  }
  fail("the model has no value '{}'{}", name, didYouMean(name, names));
}

}  // namespace

void Lease::require() const {
  if (isOver) fail("this belongs to a call of a rule or a pass, which has returned");
  if (thread != std::thread::id() && thread != std::this_thread::get_id())
    fail("a graph that is being changed can be used by one thread alone");
}

NodeRef View::get() const {
  lease->require();
  if (!node.isLive()) fail("a rewrite has erased this node or value; `is_alive` tells of a node");
  return node;
}

GraphView GraphView::of(NNModule module) {
  auto kept = std::make_shared<const NNModule>(std::move(module));
  return {std::make_shared<Lease>(Lease{.module = kept.get(), .kept = kept})};
}

const NNModule& GraphView::module() const {
  lease->require();
  return *lease->module;
}

const NNModule& GraphView::finished() const {
  if (lease->thread != std::thread::id())
    fail("this needs a finished Model, not one that is changing");
  return *lease->kept;
}

NodeRef GraphView::own(nb::handle object) const {
  const View view = nb::isinstance<NodeView>(object)
                        ? View(nb::cast<NodeView>(object))
                        : castFor<ValueView>("a node or a value", object);
  const NodeRef node = view.get();
  if (view.lease != lease) fail("{} belongs to another model", nn::describe(node));
  return node;
}

NodeRef GraphView::ownValue(nb::handle object) const {
  const NodeRef node = own(object);
  if (!nn::is<Tensor>(node)) fail("{} is a node; give one of its `outputs`", nn::describe(node));
  return node;
}

nb::object viewObject(const LeaseRef& lease, NodeRef node) {
  if (nn::is<NeuralNetOperator>(node)) return nb::cast(NodeView{{lease, node}});
  return nn::is<Tensor>(node) && !nn::isAbsent(node) ? nb::cast(ValueView{{lease, node}})
                                                     : nb::none();
}

nb::list viewList(const LeaseRef& lease, const std::vector<NodeRef>& nodes) {
  nb::list views;
  for (const NodeRef node : nodes) views.append(viewObject(lease, node));
  return views;
}

void bindViews(nb::module_& module) {
  bindNode(module);
  bindValue(module);
  bindBlock(module);
  using G = const GraphView&;
  nb::class_<GraphView> graph(module, "Graph", "What a Model and a Rewriter have in common.");
  graph.def(nb::init<G>())
      .def_prop_ro(
          "opset", [](G view) { return view.module().opset; }, "The version of ONNX's operators.")
      .def_prop_ro(
          "inputs", [](G view) { return viewList(view.lease, view.module().inputs()); },
          "The model's inputs.")
      .def_prop_ro(
          "outputs", [](G view) { return viewList(view.lease, view.module().outputs()); },
          "The model's outputs.")
      .def_prop_ro(
          "nodes", [](G view) { return viewList(view.lease, view.module().opsInOrder()); },
          "A new list of all nodes. Each stands after those that it depends on, and is\n"
          "followed by the nodes inside its blocks.")
      .def_prop_ro(
          "body", [](G view) { return blockObject(view.lease, &view.module().body()); },
          "The outermost block.")
      .def("value", valueNamed, nb::arg("name"),
           "The value of this name. It searches the whole graph.");
  bindAlgorithms(graph);
}

}  // namespace nom::python
