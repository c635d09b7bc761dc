// Gathering differentiable operators in prim::DifferentiableGraph operators.
#include <algorithm>
#include <ranges>

#include "Formulas.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "script/Call.h"

namespace nom {
namespace {

using namespace repr;
using autodiff::Nodes;
using repr::detail::Editor;

constexpr const char* kGroupName = "prim::DifferentiableGraph";

class Grouper {
 public:
  Grouper(NNModule& module, std::size_t threshold)
      : module_(module), threshold_(threshold), formulas_(noRules_, module) {}

  // The recursion is over the nesting of blocks, which is bounded.
  void group(Block& block, Nodes& made) {
    const Nodes ops = block.operators();
    for (const NodeRef op : ops) {
      if (nn::getName(op) == kGroupName) continue;
      for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks()) group(*inner, made);
    }
    for (Nodes& members : findGroups(block, ops)) {
      if (members.empty() || members.size() < threshold_) continue;
      std::ranges::sort(members, {},
                        [](NodeRef op) { return nn::get<Instruction>(op)->getOrderKey(); });
      made.push_back(outline(block, members));
    }
  }

 private:
  static bool isConstant(NodeRef op) { return op && nn::getName(op) == "prim::Constant"; }

  bool isDifferentiable(NodeRef op) const {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    if (!data.getBlocks().empty() || data.getDef().has(Trait::Effectful | Trait::Random))
      return false;
    const bool isScript = script::isScript(module_);
    const auto isFloatTensor = [&](NodeRef value) {
      const bool isTensor = nn::getType(value).kind() == Type::Kind::Tensor;
      const std::string& spelled = script::spelledType(value);
      return autodiff::mayHaveGradient(value) &&
             (!isScript || spelled == "Tensor" ||
              (isTensor && spelled != "float" && !spelled.ends_with(']')));
    };
    if (std::ranges::none_of(nn::getOutputs(op), isFloatTensor) ||
        std::ranges::none_of(nn::getInputs(op), isFloatTensor))
      return false;
    if (isScript && data.getDef().has(Trait::Unknown))
      return transforms::lowering::table().find(data.getName()) != nullptr;
    return data.getDef().body || !data.getDef().gradient.empty() ||
           formulas_.mentions(data.getName());
  }

  /// A group stands where its last operator does. It joins the group that is the first to use it,
  /// since then no user is left before it.
  std::vector<Nodes> findGroups(const Block& block, const Nodes& ops) const {
    std::unordered_map<NodeRef, std::size_t> places;
    std::vector<Nodes> groups(ops.size());
    for (std::size_t place = 0; place < ops.size(); ++place) {
      places[ops[place]] = place;
      if (isDifferentiable(ops[place])) groups[place] = {ops[place]};
    }
    for (bool again = true; again;) {
      again = false;
      for (std::size_t place = ops.size(); place-- > 0;) {
        std::size_t firstUser = ops.size();
        for (const NodeRef member : groups[place]) {
          for (const NodeRef result : nn::getOutputs(member)) {
            for (const EdgeRef use : result->getOutEdges()) {
              const auto user = places.find(nn::liftTo(use->head(), block));
              if (user != places.end() && user->second != place)
                firstUser = std::min(firstUser, user->second);
            }
          }
        }
        if (firstUser == ops.size() || groups[firstUser].empty()) continue;
        for (const NodeRef member : std::exchange(groups[place], {})) {
          places[member] = firstUser;
          groups[firstUser].push_back(member);
        }
        again = true;
      }
    }
    return groups;
  }

  static NodeRef describedLike(NodeRef copy, NodeRef value) {
    nn::get<Tensor>(copy)->setName(nn::getName(value));
    nn::get<Tensor>(copy)->setPreserved(nn::get<Tensor>(value)->getPreserved());
    return copy;
  }

  /// Puts one operator in the place of `members`, which are in order.
  NodeRef outline(Block& block, const Nodes& members) {
    const std::unordered_set<NodeRef> inside(members.begin(), members.end());
    std::unordered_set<NodeRef> seen;
    Nodes operands, constants;
    for (const NodeRef member : members) {
      for (const NodeRef value : nn::getInputs(member)) {
        const NodeRef producer = nn::getProducer(value);
        if (inside.contains(producer) || !nn::getDefiningBlock(value) || !seen.insert(value).second)
          continue;
        isConstant(producer) ? constants.push_back(producer) : operands.push_back(value);
      }
    }
    Builder builder(module_, block);
    const NodeRef made = Editor::addOperator(
        builder,
        NeuralNetOperator::create(script::isScript(module_)
                                      ? *script::defineScriptOperator(kGroupName)
                                      : *script::differentiableGraph()),
        operands);
    Editor::place(made, members.back());

    Builder inner = builder.addBlock(made, std::string(script::kSubgraph));
    Cloner cloner;
    for (const NodeRef value : operands)
      cloner.map(value, describedLike(inner.input("", nn::getType(value)), value));
    copyConstants(inner, cloner, constants);
    for (const NodeRef member : members) cloner.cloneOperator(inner, member);
    for (const NodeRef member : members | std::views::reverse) {
      // Its users among the members are gone by now.
      for (const NodeRef value : nn::getOutputs(member)) {
        if (value->getOutDegree() == 0) continue;
        inner.output(cloner.valueFor(inner, value));
        const NodeRef result = describedLike(
            Editor::addResult(builder, made, std::make_unique<Tensor>("", nn::getType(value))),
            value);
        const auto edges = value->getOutEdges();
        for (const EdgeRef use : std::vector<EdgeRef>(edges.begin(), edges.end()))
          module_.dataFlow.moveTail(use, result);
      }
      Editor::erase(module_.dataFlow, member);
    }
    for (const NodeRef constant : constants) {
      if (nn::getOutput(constant)->getOutDegree() == 0) Editor::erase(module_.dataFlow, constant);
    }
    return made;
  }

  /// Equal ones are copied once.
  static void copyConstants(Builder& inner, Cloner& cloner, const Nodes& constants) {
    const auto valueOf = [](NodeRef op) {
      return nn::get<NeuralNetOperator>(op)->getAttribute("value");
    };
    for (const NodeRef constant : constants) {
      const NodeRef first = *std::ranges::find_if(constants, [&](NodeRef other) {
        return other == constant ||
               (hasValue(valueOf(other)) && valueOf(other) == valueOf(constant) &&
                script::spelledType(nn::getOutput(other)) ==
                    script::spelledType(nn::getOutput(constant)));
      });
      if (first == constant) {
        cloner.cloneOperator(inner, constant);
      } else {
        cloner.map(nn::getOutput(constant), cloner.valueFor(inner, nn::getOutput(first)));
      }
    }
  }

  NNModule& module_;
  std::size_t threshold_;
  rules::RuleSet noRules_;
  autodiff::Formulas formulas_;
};

}  // namespace

std::vector<NodeRef> createAutodiffSubgraphs(NNModule& module, std::size_t threshold) {
  if (script::isScript(module) && script::changesAnyValue(module)) {
    fail(
        "createAutodiffSubgraphs: the script changes a value in place, so its operators cannot be "
        "moved; call lowerScript first");
  }
  Nodes made;
  Grouper(module, threshold).group(module.body(), made);
  return made;
}

}  // namespace nom
