// The one door through which a module is changed. Every change is a named step, and whoever makes
// it, these hold:
//
// - a value that is still used stays, and inputs and outputs keep their names;
// - there is no cycle, no value used outside its block, and no replacement whose type or shape is
//   known to differ from the value that it replaces;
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
#include <vector>

#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::repr {

struct Replacement {
  NodeRef from;
  NodeRef to;
};

struct Step {
  std::string_view name;
  std::span<const Replacement> replacements;
  /// The operators and values that the step made.
  std::span<const NodeRef> created;
  /// The operator that the step erases, if that is what it does.
  NodeRef erased;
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
  /// Works out an operator's result types again, which replacements before it may have sharpened.
  void refineTypes(NodeRef op);

  /// Runs a pass under a name, unless that name is skipped.
  void runPass(std::string_view name, const std::function<void(Rewriter&)>& pass);
  /// No step of this name will be made.
  void skip(std::string name) { skipped_.insert(std::move(name)); }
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

  NNModule& module_;
  std::string pass_ = "edit";
  std::set<std::string, std::less<>> skipped_;
  std::vector<Listener*> listeners_;
  std::optional<Refusal> refusal_;
  Report report_;
  std::size_t steps_ = 0;
  bool isEditing_ = false;

  // Kept between steps for their capacity.
  std::vector<NodeRef> journal_, maybeDead_;
  std::vector<Replacement> replacements_;
  std::vector<std::pair<EdgeId, NodeId>> moves_;
};

}  // namespace nom::repr
