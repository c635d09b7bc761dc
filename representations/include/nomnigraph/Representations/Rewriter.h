// The one door through which a module is changed. Every change is a named step, and whoever makes
// it, these hold:
//
// - a value that is still used stays, and inputs and outputs change only by a step that says so;
// - there is no cycle, no value used outside its block, and no replacement whose type or shape is
//   known to differ from the value that it replaces;
// - each new operator, with its types, is one that the module's opset has;
// - a step that declines, is refused or throws leaves the graph as it was;
// - every step is reported to the listeners.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::repr {

struct Replacement {
  NodeRef from;
  NodeRef to;
};

/// What backward code claims: if `results` have the gradients `cotangents`, then `operands`, which
/// they are computed from, have `gradients`. An operand may be listed more than once.
struct Derivation {
  std::vector<NodeRef> results, cotangents, operands, gradients;
  /// Whether more than one operator lies between the operands and the results.
  bool isNested = false;
  /// Indices, or null. Where they name one place twice, the results are not defined.
  NodeRef distinct;
};

struct Step {
  std::string_view name;
  std::span<const Replacement> replacements;
  /// The operators and values that the step made.
  std::span<const NodeRef> created;
  /// The operator that the step erases, if that is what it does.
  NodeRef erased;
  /// Of a step that appends backward code.
  const Derivation* derivation = nullptr;
  /// Of a step that changes the module's inputs, outputs or opset: "adds the input 'x'".
  std::string_view change;
  /// Of a step that adds an input: a value whose shape that will have, or null.
  NodeRef like;
};

class Listener {
 public:
  virtual ~Listener() = default;
  /// The step is valid, and the old and new values stand side by side. Throwing cancels it.
  virtual void before(const Step& /*step*/) {}
  /// The step is done and what it left dead is gone, so its handles may be stale.
  virtual void after(const Step& /*step*/) {}
};

/// One step in the making: a Builder whose work counts only if the whole step does.
class Edit : public Builder {
 public:
  /// Has all users of `from` use `to`, but for the operators that this edit adds.
  void replace(NodeRef from, NodeRef to) { replacements_->push_back({from, to}); }

  /// Replaces each result of `op`, or declines if there are too few.
  void replaceResults(NodeRef op, std::span<const NodeRef> results);
  /// Replaces a composite by its body.
  void expand(NodeRef op);
  /// The operators and values that this edit has made so far.
  std::vector<NodeRef> created() const;

 private:
  friend class Rewriter;
  Edit(NNModule& module, NodeRef before, std::vector<NodeRef>& journal,
       std::vector<Replacement>& replacements)
      : Builder(module, before, &journal), replacements_(&replacements) {}

  std::vector<Replacement>* replacements_;
};

/// How often each rule or pass changed the module.
struct Report {
  std::map<std::string, std::size_t, std::less<>> counts;

  std::size_t fired(std::string_view name) const {
    const auto found = counts.find(name);
    return found == counts.end() ? 0 : found->second;
  }
};

class Rewriter {
 public:
  explicit Rewriter(NNModule& module) : module_(module) {}

  const NNModule& module() const { return module_; }
  std::vector<NodeRef> opsInOrder() const { return module_.opsInOrder(); }
  /// Being returned counts as a use.
  std::size_t useCount(NodeRef value) const { return value->getOutDegree(); }
  /// False once a step has erased the node.
  bool has(NodeRef node) const { return module_.dataFlow.hasNode(node); }

  /// Makes one step. `build` adds operators, which go just before the operator `at`, and says what
  /// they replace; it declines by replacing nothing. What the step leaves dead is erased.
  /// Returns whether the step was made; if it was refused, `lastRefusal` says why.
  bool apply(std::string_view name, NodeRef at, FunctionRef<void(Edit&)> build);
  const std::optional<Refusal>& lastRefusal() const { return refusal_; }

  /// Steps under the name of the pass that is running.
  bool apply(NodeRef at, FunctionRef<void(Edit&)> build) { return apply(pass_, at, build); }
  bool replace(NodeRef from, NodeRef to);
  /// Also erases the constants that only it used. Throws if one of its results is in use.
  void eraseOp(NodeRef op);
  /// Erases the constants that nothing uses.
  void eraseUnusedConstants();
  /// Erases the model's functions if none is called.
  void eraseUnusedFunctions();
  /// Works out an operator's result types again, which replacements before it may have sharpened.
  void refineTypes(NodeRef op);
  /// The same for all operators, and for what loops carry. See `InferenceOptions`.
  void refineAllTypes(bool stacksHaveRank = false);

  /// What a step that replaces nothing says of itself.
  struct Addition {
    std::string name;
    std::optional<Derivation> derivation;
  };
  /// Makes a step that adds operators at the end of the module's body. They stay although nothing
  /// uses them yet, until a pass erases what is dead. Unlike `apply`, this throws a Refusal.
  void append(FunctionRef<Addition(Builder&)> build);

  // Steps that change the module's interface. Each throws, with nothing changed, if it cannot be
  // made or if a name is taken.

  /// Adds the last input. A check that makes up values for it gives them the shape of `like`.
  NodeRef addInput(std::string name, Type type, NodeRef like = nullptr);
  /// Makes a named constant the last input, with its value as the default.
  void makeInput(NodeRef constant);
  /// An input with a default becomes a constant. Any other must be unused.
  void dropInput(NodeRef input);
  /// Adds the last output, and returns it. It is a copy if `value` has to keep its own name.
  NodeRef addOutput(NodeRef value, std::string name);
  /// Also erases what only that output needed.
  void dropOutput(std::size_t index);
  /// Makes these the outputs, under the names that they have. What only the old ones needed stays
  /// until a pass erases what is dead.
  void setOutputs(std::span<const NodeRef> values);
  /// Renames an input, an output or any other value.
  void rename(NodeRef value, std::string name);
  /// Changes the number alone; `changeOpset` also keeps what the operators mean.
  void setOpset(int opset);

  /// From now on, steps may make operators with types that the module's opset does not allow.
  void allowAnyType(bool allows = true) { allowsAnyType_ = allows; }
  bool allowsAnyType() const { return allowsAnyType_; }

  /// While it lives, a step is refused if `objection` has something against an operator that it
  /// makes.
  class Veto {
   public:
    Veto(Rewriter& rw, std::function<std::string(NodeRef op)> objection)
        : rw_(rw), outer_(std::exchange(rw.veto_, std::move(objection))) {}
    Veto(const Veto&) = delete;
    Veto& operator=(const Veto&) = delete;
    ~Veto() { rw_.veto_.swap(outer_); }

   private:
    Rewriter& rw_;
    std::function<std::string(NodeRef op)> outer_;
  };

  /// Runs a pass under a name, unless that name is skipped.
  void runPass(std::string_view name, const std::function<void(Rewriter&)>& pass);
  /// No step of this name will be made.
  void skip(std::string name) { skipped_.insert(std::move(name)); }
  const std::set<std::string, std::less<>>& skipped() const { return skipped_; }
  /// The name of the pass that is running.
  const std::string& pass() const { return pass_; }
  bool isSkipped(std::string_view name) const { return skipped_.contains(name); }

  /// The listener must stay alive until it is removed.
  void addListener(Listener& listener) { listeners_.push_back(&listener); }
  void removeListener(Listener& listener) { std::erase(listeners_, &listener); }
  const Report& report() const { return report_; }
  /// The number of steps so far.
  std::size_t steps() const { return steps_; }

 private:
  class Transaction;
  void finishStep(const Step& step);
  /// `input` is a new value, which is taken back unless the step is made.
  void changeInterface(const std::string& change, FunctionRef<void()> make, NodeRef input = nullptr,
                       NodeRef like = nullptr);
  void requireFreeName(const std::string& name, NodeRef value) const;

  NNModule& module_;
  std::string pass_ = "edit";
  std::set<std::string, std::less<>> skipped_;
  std::vector<Listener*> listeners_;
  std::function<std::string(NodeRef op)> veto_;
  std::optional<Refusal> refusal_;
  Report report_;
  std::size_t steps_ = 0;
  bool isEditing_ = false, allowsAnyType_ = false;

  // Kept between steps for their capacity.
  std::vector<NodeRef> journal_, maybeDead_;
  std::vector<Replacement> replacements_;
  std::vector<std::pair<EdgeId, NodeId>> moves_;
};

}  // namespace nom::repr
