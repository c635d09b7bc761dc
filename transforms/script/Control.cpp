// Operators with blocks. The recursion follows their nesting, which is bounded.
#include <algorithm>
#include <array>

#include "Lowerer.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

const Block& blockOf(const Call& call, std::size_t index, std::size_t count) {
  const auto blocks = nn::get<NeuralNetOperator>(call.source)->getBlocks();
  if (blocks.size() != count) fail("it must have {} blocks, not {}", count, blocks.size());
  return *blocks[index];
}

NodeRef conditionOf(Builder& e, const Item& item) {
  if (item->kind == Kind::Number) return e.cast(item->value, DType::Bool);
  if (item->kind != Kind::Tensor) fail("its condition is {}", describe(item->kind));
  return e.op("Reshape", {e.cast(item->value, DType::Bool), e.ints({})});
}

void findChanged(NodeRef op, Nodes& values) {
  if (script::changesOperand(nn::getName(op)) && nn::hasInputs(op)) {
    values.push_back(nn::getInput(op, 0));
  }
  for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks()) {
    for (const NodeRef inner : block->operators()) findChanged(inner, values);
  }
}

/// The objects as they are now, whatever happens to them later.
Items snapshot(const Items& items) {
  Items copies;
  for (const Item& item : items) {
    const Item& copy = copies.emplace_back(std::make_shared<Object>(*item));
    copy->items = snapshot(item->items);
  }
  return copies;
}

Items joined(Items first, const Items& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Nodes packAll(Builder& e, const std::vector<Form>& forms, const Items& items, Nodes values = {}) {
  for (std::size_t index = 0; index < forms.size(); ++index) {
    forms[index].pack(e, items[index], values);
  }
  return values;
}

bool widenAll(std::vector<Form>& forms, const Items& items, const Aliases& aliases) {
  if (items.size() != forms.size()) fail("a block of it gives too many results, or too few");
  bool changed = false;
  for (std::size_t index = 0; index < forms.size(); ++index) {
    aliases.requireFresh(items[index]);
    changed = forms[index].widen(items[index], aliases) || changed;
  }
  return changed;
}

}  // namespace

Items Lowerer::lowerWithBlocks(Call& call) {
  const std::string& kind = nn::getName(call.source);
  if (kind == "prim::If") return lowerIf(call);
  if (kind == "prim::Loop") return lowerLoop(call);
  if (kind == "prim::GradOf") {
    if (std::ranges::count(call.operands, Kind::None, &Object::kind) < std::ssize(call.operands)) {
      return lowerBlock(call, blockOf(call, 0, 1), {});
    }
    return Items(call.source->getOutDegree(), make(Kind::None));
  }
  static constexpr std::array<std::string_view, 5> kGroups{
      "prim::DifferentiableGraph", "prim::FusionGroup", "prim::TensorExprGroup",
      "prim::CudaFusionGroup", "prim::FallbackGraph"};
  if (std::ranges::count(kGroups, kind) == 0) fail("nomnigraph does not know this operator");
  return lowerBlock(call, blockOf(call, 0, 1), call.operands);
}

Items Lowerer::changedInside(NodeRef op) const {
  Nodes values;
  findChanged(op, values);
  Items changed;
  for (const NodeRef value : values) {
    const Block* home = nn::getDefiningBlock(value);
    if (!home || !home->encloses(*nn::get<Instruction>(op)->getBlock())) continue;
    const auto found = items_.find(value);
    if (found == items_.end() || std::ranges::count(changed, found->second) > 0) continue;
    aliases_.requireFresh(changed.emplace_back(found->second));
  }
  return changed;
}

void Lowerer::assign(Object& object, const Object& source, int depth) {
  static_cast<Contents&>(object) = source;
  object.storages.insert(source.storages.begin(), source.storages.end());
  aliases_.renew(object, depth);
}

Items Lowerer::finish(Call& call, NodeRef op, std::size_t resultCount,
                      const std::vector<Form>& forms, const Items& changed) {
  const Nodes values = call.finish(op, resultCount);
  if (values.empty()) repr::detail::Editor::erase(call.module().dataFlow, op);
  auto next = values.begin();
  Items results;
  for (const Form& form : forms)
    results.push_back(form.unpack([&](const Type&) { return *next++; }));
  const std::size_t own = forms.size() - changed.size();
  for (std::size_t index = 0; index < changed.size(); ++index) {
    assign(*changed[index], *results[own + index], changed[index]->owner);
  }
  results.resize(own);
  return results;
}

Items Lowerer::lowerIf(Call& call) {
  if (call.operands.size() != 1) fail("it takes one condition");
  const NodeRef condition = conditionOf(call, call.operands[0]);
  if (const TensorData* known = nn::getConstant(condition)) {
    return lowerBlock(call, blockOf(call, known->intAt(0) != 0 ? 0 : 1, 2), {});
  }
  const Items changed = changedInside(call.source);
  std::vector<Object> before;
  for (const Item& item : changed) before.push_back(*item);

  const NodeRef op = call.begin(operatorNamed("If"), Nodes{condition});
  std::vector<Form> forms(call.source->getOutDegree() + changed.size());
  std::vector<std::pair<Builder, Items>> branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    Builder inner = call.addBlock(op, name);
    for (const Item& item : changed) aliases_.renew(*item, inner.block().depth());
    const Items given = joined(lowerBlock(inner, blockOf(call, branches.size(), 2), {}), changed);
    widenAll(forms, given, aliases_);
    branches.emplace_back(inner, snapshot(given));
    for (std::size_t index = 0; index < changed.size(); ++index) *changed[index] = before[index];
  }
  std::size_t count = 0;
  for (auto& [inner, given] : branches) {
    const Nodes values = packAll(inner, forms, given);
    inner.give(values);
    count = values.size();
  }
  return finish(call, op, count, forms, changed);
}

Items Lowerer::lowerLoop(Call& call) {
  const Block& source = blockOf(call, 0, 1);
  const NodeRef trips = call.indexAt(0);
  if (call.operands.size() < 2 || source.results().empty()) fail("it lacks a condition");
  const NodeRef start = conditionOf(call, call.operands[1]);
  const Items changed = changedInside(call.source);
  const Items initial = joined({call.operands.begin() + 2, call.operands.end()}, changed);
  const std::size_t own = initial.size() - changed.size();
  std::vector<Object> before;
  for (const Item& item : changed) before.push_back(*item);
  std::vector<Form> forms(initial.size());
  widenAll(forms, initial, aliases_);
  const Items entering = snapshot(initial);

  // The body is lowered for what is known so far, and again while it gives something wider. After
  // a change in place it is lowered twice at least, as the next trip may read what went stale.
  for (bool isFirst = true;; isFirst = false) {
    const Nodes operands = packAll(call, forms, entering, {trips, start});
    const NodeRef op = call.begin(operatorNamed("Loop"), operands);
    Builder inner = call.addBlock(op, "body");
    Items arguments{number(inner.input("", {DType::Int64, {}}))};
    inner.input("", {DType::Bool, {}});
    for (std::size_t index = 0; index < forms.size(); ++index) {
      const Item item =
          forms[index].unpack([&](const Type& type) { return inner.input("", type); });
      if (index < own) {
        arguments.push_back(item);
      } else {
        assign(*changed[index - own], *item, inner.block().depth());
      }
    }
    const std::size_t writes = aliases_.writeCount();
    const Items results = lowerBlock(inner, source, arguments);
    const Items leaving = joined({results.begin() + 1, results.end()}, changed);
    const bool isSettled =
        !widenAll(forms, leaving, aliases_) && !(isFirst && aliases_.writeCount() != writes);
    if (isSettled) inner.give(packAll(inner, forms, leaving, {conditionOf(inner, results[0])}));
    for (std::size_t index = 0; index < changed.size(); ++index) *changed[index] = before[index];
    if (isSettled) return finish(call, op, operands.size() - 2, forms, changed);
    repr::detail::Editor::erase(inner.module().dataFlow, op);
  }
}

}  // namespace nom::transforms::lowering
