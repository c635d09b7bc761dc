// The part of the Matcher for the forms that leave something open: `$f`, `**a` and `like`.
#include "meaning/Like.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Matcher.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {

using namespace repr;

Matcher::Attempt Matcher::matchAnyOperator(const Goal& goal, Search& search) {
  const Term& term = *goal.term;
  const NodeRef op = nn::getProducer(graph_.node(goal.node));
  const Binding& known = bindings_[term.slot];
  const OpDef* def = known.isBound                                               ? known.def
                     : op && nn::get<NeuralNetOperator>(op)->getBlocks().empty() ? &nn::getDef(op)
                                                                                 : nullptr;
  auto call = calls_.find({&term, def});
  if (call == calls_.end())
    call = calls_.emplace(std::pair(&term, def), def ? callOf(*def, term) : std::nullopt).first;
  const std::optional<Term>& made = call->second;
  if (!made) {
    return {miss(Miss::Cause::Operator, op ? op.id() : goal.node, [&] {
      return Texts{fmt::format("an operator that fits `{}`", toString(term)),
                   describeValue(goal.node)};
    })};
  }
  if (!known.isBound) bind(term.slot).def = def;
  search.push({.term = &*made, .node = goal.node, .user = goal.user});
  return {true};
}

bool Matcher::matchOthers(const Term& term, NodeRef op) {
  const Slot slot = term.others[0].slot;
  if (!bindings_[slot].isBound) {
    Binding& binding = bind(slot);
    binding.value = op;
    binding.call = &term;
    return true;
  }
  const NodeRef first = bindings_[slot].value;
  const std::string name =
      differingSetting(otherSettings(first, *bindings_[slot].call), otherSettings(op, term));
  return name.empty() || miss(Miss::Cause::Attribute, op.id(), [&] {
           return Texts{fmt::format("`{}` to be the same in both places", toString(term.others[0])),
                        fmt::format("another '{}' than {} has", name, nn::describe(first))};
         });
}

bool Matcher::matchLike(const Term& term, NodeId value) {
  std::shared_ptr<Like>& like = likes_[term.meaning.get()];
  if (!like) {
    const Term* result = rule_.results.empty() ? &term.meaning->term : rule_.results.data();
    like = std::make_shared<Like>(*term.meaning, value == roots_[0].id() ? result : nullptr);
  }
  const Like::Outcome outcome = like->match(graph_.node(value), miss_ != nullptr);
  const NodeId op = repr::detail::producerAt(topology_, value);
  const auto missWith = [&](const std::string& found) {
    miss(Miss::Cause::Meaning, op == kNoId ? value : op, [&] {
      return Texts{fmt::format("what `{}` computes", toString(term.arguments[0])),
                   found.empty() ? describeValue(value) : found};
    });
    if (miss_) miss_->nearness = outcome.nearness;
    return false;
  };
  for (const auto& [slot, found] : outcome.names) {
    const Binding& known = bindings_[slot];
    if (!known.isBound) {
      (bind(slot) = found).isBound = true;
      continue;
    }
    const auto isSameValue = [](NodeRef a, NodeRef b) {
      return a == b || (nn::getConstant(a) && nn::getConstant(b) &&
                        *nn::getConstant(a) == *nn::getConstant(b));
    };
    if (found.value ? !isSameValue(found.value, known.value) : found.attribute != known.attribute)
      return missWith(fmt::format("that, but with another '{}'", rule_.variables[slot].name));
  }
  return !outcome.names.empty() || missWith(outcome.why);
}

}  // namespace nom::rules::detail
