#include "Capture.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "Costs.h"
#include "Labels.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::converters::scene {
namespace {

using namespace repr;

std::span<const std::unique_ptr<Block>> blocksOf(NodeRef op) {
  return nn::get<NeuralNetOperator>(op)->getBlocks();
}

std::string frameTitle(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (data.getName() == "prim::FusionGroup") return "one kernel";
  const auto* of = std::get_if<std::string>(&data.getAttribute("name"));
  return std::string(data.getDef().shortName()) + (of ? " " + *of : "");
}

/// How many values a loop hands from one trip to the next. They are its last operands and its
/// block's last parameters, and follow the condition among the block's results.
std::size_t carriedBy(NodeRef op) {
  if ((!nn::hasTrait(op, Trait::Loops) && nn::getName(op) != "prim::Loop") ||
      op->getInDegree() < 2 || blocksOf(op).size() != 1)
    return 0;
  const Block& body = *blocksOf(op).front();
  const std::size_t count = op->getInDegree() - 2;
  return count <= body.parameters().size() && count < body.terminator()->getInDegree() ? count : 0;
}

/// The body of a function, for the operands of this call. Null if it cannot be built for them.
std::shared_ptr<const NNModule> bodyOf(NodeRef call, int opset) try {
  const auto body = std::make_shared<NNModule>(opset);
  Builder builder(*body);
  std::vector<NodeRef> operands;
  for (const NodeRef operand : nn::getInputs(call)) {
    const NodeRef input = builder.input("", nn::getType(operand));
    const TensorData* data = nn::getConstant(operand);
    operands.push_back(data ? builder.constant(*data, nn::getName(operand)) : input);
  }
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(call);
  for (const NodeRef result : op.getDef().body({builder, op, operands, call->getOutDegree()}))
    builder.output(result);
  return body->outputs().size() < call->getOutDegree() ? nullptr : body;
} catch (const Error&) {
  return nullptr;
}

class Capturer {
 public:
  explicit Capturer(const CaptureOptions& options) : options_(options) {}

  Scene whole(const NNModule& module) {
    scene_.boxes.reserve(module.dataFlow.getNodesCount() / (options_.showsValues ? 1 : 2) + 16);
    scene_.wires.reserve(module.dataFlow.getEdgesCount() / (options_.showsValues ? 1 : 2));
    sources_.reserve(module.dataFlow.getNodesCount() / 2);
    opset_ = module.opset;
    for (const NodeRef input : module.inputs()) {
      if (!isInline(input)) sources_[input] = {addValue(input, Box::Kind::Input, 0)};
    }
    addOperators(module.body(), 0, {});
    for (const NodeRef output : module.outputs()) {
      const Source source = sourceOf(output, 0);
      addWire(source, output, addValue(output, Box::Kind::Output, 0), 0).showsType = false;
    }
    findMoreSizes();
    adoptOrphans();
    return std::move(scene_);
  }

  Scene part(std::span<const NodeRef> ops) {
    for (const NodeRef op : ops) addResults(op, addOperator(op, 0));
    for (Index box = 0; box < ops.size(); ++box) addOperands(ops[box], box);
    std::unordered_map<NodeRef, std::size_t> shownUses;
    for (const NodeRef op : ops) {
      for (const NodeRef operand : nn::getInputs(op)) ++shownUses[operand];
    }
    for (const NodeRef op : ops) {
      for (const NodeRef result : nn::getOutputs(op)) {
        std::size_t others = result->getOutDegree() - shownUses[result];
        if (others > 0 && nn::isReturnedBy(result, *nn::getDefiningBlock(result))) {
          addWire(sources_[result], result, addValue(result, Box::Kind::Output, 0), 0).showsType =
              false;
          --others;
        }
        for (; others > 0; --others) addWire(sources_[result], result, kNone, 0);
      }
    }
    return std::move(scene_);
  }

 private:
  struct Source {
    Index box = kNone, result = 0;
  };

  struct Orphan {
    Index box;
    bool isNamed;
  };

  bool isInline(NodeRef value) const { return !options_.showsValues && isLiteral(value); }

  Mark markOf(NodeRef node) const {
    const auto found = options_.marks.find(call_ ? call_ : node);
    return found == options_.marks.end() ? Mark::None : found->second;
  }

  /// A group's parameters and results are other names for the values outside and inside it.
  NodeRef resolved(NodeRef value) const {
    const auto found = aliases_.find(value);
    return found == aliases_.end() ? value : found->second;
  }

  Index add(Box box) {
    box.call = call_;
    scene_.boxes.push_back(std::move(box));
    return static_cast<Index>(scene_.boxes.size() - 1);
  }

  Index add(Frame frame) {
    frame.depth = scene_.frames[frame.parent].depth + (frame.kind == Frame::Kind::Scope ? 1 : 0);
    scene_.frames.push_back(std::move(frame));
    return static_cast<Index>(scene_.frames.size() - 1);
  }

  /// The frame for an operator's scope, as far as that goes beyond the scope of its block's owner.
  Index frameFor(const ScopeName& scope, Index frame, const ScopeName& owner) {
    std::size_t at = 0;
    while (at < std::min(scope.parts.size(), owner.parts.size()) &&
           scope.part(at) == owner.part(at))
      ++at;
    for (; at < scope.parts.size(); ++at) {
      const auto [entry, isNew] = scopes_.try_emplace(fmt::format("{} {}", frame, scope.part(at)));
      if (isNew) {
        entry->second = add(Frame{.kind = Frame::Kind::Scope,
                                  .parent = frame,
                                  .title = scope.part(at),
                                  .path = scope.path.substr(0, scope.parts[at].second)});
      }
      frame = entry->second;
    }
    return frame;
  }

  void addOperators(const Block& block, Index outer, const ScopeName& owner) {
    for (const NodeRef op : block.operators()) {
      if (op->getOutDegree() == 1 && isInline(nn::getOutput(op))) continue;
      const ScopeName own = scopeOf(op);
      const ScopeName& scope = own.parts.empty() ? owner : own;
      // A kernel is one thing, wherever its operators came from.
      const bool isInGroup = scene_.frames[outer].kind == Frame::Kind::Group;
      const Index frame = isInGroup ? outer : frameFor(scope, outer, owner);
      if (!options_.showsValues && isFrame(op)) {
        addGroup(op, frame, scope);
        continue;
      }
      if (addFunction(op, frame, scope)) continue;
      const Index box = addOperator(op, frame);
      addOperands(op, box, carriedBy(op));
      for (const auto& inner : blocksOf(op)) addBlock(*inner, box, scope);
      addResults(op, box);
      const std::string& label = nn::get<NeuralNetOperator>(op)->getLabel();
      const bool saysScope = own.source == ScopeName::Source::Metadata || label.starts_with('/');
      hasSaidScopes_ = hasSaidScopes_ || saysScope;
      if (own.parts.empty() && !saysScope && blocksOf(op).empty())
        orphans_.push_back(
            {box, !label.empty() && !std::ranges::all_of(nn::getInputs(op), isLiteral)});
    }
  }

  void addGroup(NodeRef op, Index outer, const ScopeName& scope) {
    const Block& block = *blocksOf(op).front();
    const std::vector<NodeRef> operands = nn::getInputs(op), results = block.results();
    for (std::size_t index = 0; const NodeRef parameter : block.parameters())
      aliases_[parameter] = resolved(operands[index++]);
    const Index frame =
        add(Frame{.kind = Frame::Kind::Group, .parent = outer, .title = frameTitle(op)});
    addOperators(block, frame, scope);
    for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
      aliases_[result] = resolved(results[index++]);
  }

  /// Returns false if the operator is to be one box.
  bool addFunction(NodeRef op, Index outer, const ScopeName& scope) {
    // Functions that call each other can stand for any number of operators.
    constexpr std::size_t kMostInFunctions = 200'000;
    if (!options_.opens || !nn::getDef(op).isFunction() || !options_.opens(op) ||
        inFunctions_ > kMostInFunctions)
      return false;
    const std::shared_ptr<const NNModule> body = bodyOf(op, opset_);
    if (!body || body->body().firstInstruction() == body->body().terminator()) return false;
    scene_.bodies.push_back(body);
    inFunctions_ += body->dataFlow.getNodesCount();
    const std::vector<NodeRef> operands = nn::getInputs(op), results = body->outputs();
    for (std::size_t index = 0; const NodeRef parameter : body->inputs())
      aliases_[parameter] = resolved(operands[index++]);
    const Index frame = add(Frame{.kind = Frame::Kind::Scope,
                                  .origin = Frame::Origin::Function,
                                  .parent = outer,
                                  .title = titleOf(op),
                                  .path = titleOf(op),
                                  .call = op});
    const NodeRef outerCall = std::exchange(call_, call_ ? call_ : op);
    addOperators(body->body(), frame, scope);
    call_ = outerCall;
    for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
      aliases_[result] = resolved(results[index++]);
    return true;
  }

  void addBlock(const Block& block, Index owner, const ScopeName& scope) {
    const NodeRef op = block.owner();
    const std::string role = block.name().substr(0, block.name().rfind("_branch"));
    const Index frame = add(Frame{.parent = scene_.boxes[owner].frame,
                                  .title = fmt::format("{}: {}", nn::getName(op), role)});
    const std::vector<NodeRef>& parameters = block.parameters();
    for (Index position = 0; const NodeRef parameter : parameters) {
      sources_[parameter] = {addValue(parameter, Box::Kind::Parameter, frame)};
      scene_.boxes.back().position = position++;
    }
    addOperators(block, frame, scope);

    const std::vector<NodeRef> operands = nn::getInputs(op), results = block.results();
    for (std::size_t index = 0; const NodeRef result : results) {
      addWire(sourceOf(result, frame), result, owner, mix(hashName(block.name()), index++)).kind =
          Wire::Kind::Yield;
    }
    for (std::size_t index = 0, count = carriedBy(op); index < count; ++index) {
      const Index parameter = sources_[parameters[parameters.size() - count + index]].box;
      const NodeRef first = operands[2 + index], next = results[1 + index];
      addWire(sourceOf(first, scene_.boxes[owner].frame), first, parameter, 0).showsType = false;
      const Source source = sourceOf(next, frame);
      if (source.box != parameter) addWire(source, next, parameter, 1).kind = Wire::Kind::Back;
    }
  }

  Line literalLine(const std::string& prefix, NodeRef value) {
    Line line{prefix + literalText(value), 0, markOf(value)};
    if (!options_.hashesConstants) return line;
    const auto [entry, isNew] = hashes_.try_emplace(value);
    if (isNew) entry->second = literalHash(value);
    line.content = mix(hashName(prefix), entry->second);
    return line;
  }

  Index addOperator(NodeRef op, Index frame) {
    const std::string& label = nn::get<NeuralNetOperator>(op)->getLabel();
    Box box{.family = familyOf(op),
            .mark = markOf(op),
            .frame = frame,
            .node = op,
            .cost = {.multiplyAdds = multiplyAddsOf(op)},
            .title = titleOf(op),
            .lines = attributeLines(op),
            .name = label.empty() && nn::getOutput(op) ? nn::getName(nn::getOutput(op)) : label,
            .tooltip = options_.isBrief ? "" : detailOf(op)};
    box.form = hashName(box.title);
    for (const Line& line : box.lines) box.form += line.content;
    const std::vector<NodeRef> operands = nn::getInputs(op);
    for (std::size_t index = 0, count = operands.size() - carriedBy(op); index < count; ++index) {
      const NodeRef operand = resolved(operands[index]);
      if (!isInline(operand)) continue;
      if (!options_.isBrief)
        box.lines.push_back(literalLine(operandName(op, index) + ": ", operand));
      box.hasWeights = box.hasWeights || isWeight(operand);
      box.form = mix(box.form, mix(index, hashName(toString(nn::getType(operand)))));
      box.cost.parameters += newParameters(operand);
    }
    return add(std::move(box));
  }

  double newParameters(NodeRef literal) {
    const TensorData* data = isWeight(literal) ? dataOf(literal) : nullptr;
    return data && counted_.insert(data->bytes().data()).second ? static_cast<double>(data->size())
                                                                : 0;
  }

  Index addValue(NodeRef value, Box::Kind kind, Index frame) {
    const std::string& name = nn::getName(value);
    Box box{.kind = kind,
            .mark = kind == Box::Kind::Output ? Mark::None : markOf(value),
            .frame = frame,
            .node = value,
            // IR text numbers its values.
            .title = !name.empty() && name.find_first_not_of("0123456789") == std::string::npos
                         ? "%" + name
                         : name,
            .name = name,
            .tooltip = clipped(name, 1000) + " " + toString(nn::getType(value))};
    if (kind == Box::Kind::Constant) {
      box.lines.push_back(literalLine("", value));
      box.form = hashName(toString(nn::getType(value)));
    } else if (const std::string type = typeText(value); !type.empty()) {
      // What a result's type is follows from the operators, so it is no difference of its own.
      box.lines.push_back({type, kind == Box::Kind::Input ? hashName(type) : 0});
    }
    return add(std::move(box));
  }

  void addOperands(NodeRef op, Index box, std::size_t butLast = 0) {
    const std::vector<NodeRef> operands = nn::getInputs(op);
    for (std::size_t slot = 0; slot + butLast < operands.size(); ++slot) {
      const NodeRef operand = resolved(operands[slot]);
      if (!nn::isAbsent(operand) && !isInline(operand))
        addWire(sourceOf(operand, scene_.boxes[box].frame), operand, box, slot);
    }
  }

  void addResults(NodeRef op, Index box) {
    for (Index index = 0; const NodeRef result : nn::getOutputs(op)) {
      Source source{box, index++};
      if (nn::isAbsent(result)) continue;
      if (options_.showsValues) {
        const Index own = addValue(result, Box::Kind::Value, scene_.boxes[box].frame);
        addWire(source, result, own, 0);
        source = {own};
      }
      sources_[result] = source;
    }
  }

  /// A constant or a parameter that has no box yet gets one in `frame`.
  Source sourceOf(NodeRef value, Index frame) {
    value = resolved(value);
    if (const auto found = sources_.find(value); found != sources_.end()) return found->second;
    if (nn::hasProducer(value) && !isLiteral(value)) return {};
    const Box::Kind kind = isLiteral(value) ? Box::Kind::Constant : Box::Kind::Input;
    // What one block returns, another may too.
    if (isInline(value)) return {addValue(value, kind, frame)};
    return sources_[value] = {addValue(value, kind, frame)};
  }

  Wire& addWire(Source source, NodeRef value, Index to, std::uint64_t slot) {
    const bool isFromOperator =
        source.box == kNone || scene_.boxes[source.box].kind == Box::Kind::Operator;
    return scene_.wires.emplace_back(
        Wire{.from = source.box,
             .to = to,
             .result = source.result,
             .slot = slot,
             .value = valueKey(source.box, source.box == kNone ? value.id() : source.result),
             .kind = isSize(value) ? Wire::Kind::Size : Wire::Kind::Data,
             .name = options_.isBrief ? "" : shortName(value),
             .type = options_.isBrief ? "" : typeText(resolved(value)),
             .showsType = isFromOperator && !options_.showsValues});
  }

  /// What only sizes flow into and come of is arithmetic on sizes, even if no value of it is known.
  void findMoreSizes() {
    const Links links(scene_);
    std::vector<bool> isFromSizes(scene_.boxes.size());
    for (Index box = 0; box < isFromSizes.size(); ++box) {
      const auto carriesSizes = [&](const Wire* wire) {
        return wire->kind == Wire::Kind::Size || isFromSizes[wire->from];
      };
      isFromSizes[box] = scene_.boxes[box].kind == Box::Kind::Operator &&
                         std::ranges::all_of(links.into(box), carriesSizes);
    }
    const auto feedsSize = [&](const Wire* wire) {
      return scene_.boxes[wire->to].family == Family::Size;
    };
    for (auto box = static_cast<Index>(isFromSizes.size()); box-- > 0;) {
      if (isFromSizes[box] && !links.outOf(box).empty() &&
          std::ranges::all_of(links.outOf(box), feedsSize))
        scene_.boxes[box].family = Family::Size;
    }
  }

  /// Exporters leave their helpers, and rewrites their results, without a scope. Such an operator
  /// goes into the scope that holds all its neighbours.
  void adoptOrphans() {
    if (scopes_.empty()) return;
    const Links links(scene_);
    std::vector<bool> isOrphan(scene_.boxes.size());
    // A plain name is at the top, unless the exporter says so otherwise: "/Add", or in metadata.
    std::erase_if(orphans_, [&](const Orphan& each) { return each.isNamed && !hasSaidScopes_; });
    for (const Orphan& each : orphans_) isOrphan[each.box] = true;
    for (const auto [box, isNamed] : orphans_ | std::views::reverse) {
      isOrphan[box] = false;
      Index common = kNone;
      const auto meet = [&](Index other) {
        const Index frame = scene_.boxes[other].frame;
        common = common == kNone ? frame : scene_.commonFrame(common, frame);
      };
      for (const Wire* wire : links.outOf(box)) {
        if (!scene_.boxes[wire->to].isEnd() || links.outOf(box).size() == 1) meet(wire->to);
      }
      for (const Wire* wire : links.into(box)) {
        const bool isFromAfar = wire->kind == Wire::Kind::Size || links.isShared(*wire);
        if (!isOrphan[wire->from] && !isFromAfar &&
            scene_.boxes[wire->from].kind == Box::Kind::Operator)
          meet(wire->from);
      }
      if (common == kNone) continue;
      Index block = common;
      while (!scene_.frames[block].isSolid()) block = scene_.frames[block].parent;
      if (block == scene_.boxes[box].frame) scene_.boxes[box].frame = common;
    }
  }

  const CaptureOptions& options_;
  Scene scene_;
  std::unordered_map<NodeRef, Source> sources_;
  std::unordered_map<NodeRef, NodeRef> aliases_;
  std::unordered_map<NodeRef, std::uint64_t> hashes_;
  std::unordered_map<std::string, Index> scopes_;
  std::vector<Orphan> orphans_;
  /// The weights that some box has among its parameters.
  std::unordered_set<const std::byte*> counted_;
  /// The outermost call of a function that is being captured, or null.
  NodeRef call_;
  std::size_t inFunctions_ = 0;
  int opset_ = kNewestOpset;
  bool hasSaidScopes_ = false;
};

}  // namespace

bool isFrame(NodeRef op) {
  if (blocksOf(op).size() != 1 || nn::getDef(op).domain() != "prim") return false;
  const Block& block = *blocksOf(op).front();
  if (block.terminator()->getInDegree() != op->getOutDegree() ||
      block.firstInstruction() == block.terminator())
    return false;
  if (nn::getName(op) == "prim::GradOf" && block.parameters().empty()) return true;
  return block.parameters().size() == op->getInDegree() &&
         (nn::hasTrait(op, Trait::Isolated) || block.name() == script::kSubgraph ||
          nn::getName(op) == "prim::GradOf");
}

Scene capture(const NNModule& module, const CaptureOptions& options) {
  return Capturer(options).whole(module);
}

Scene capture(std::span<const NodeRef> ops, const CaptureOptions& options) {
  return Capturer(options).part(ops);
}

}  // namespace nom::converters::scene
