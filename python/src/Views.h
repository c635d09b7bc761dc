// Python's handles on a graph, which raise where a C++ handle would dangle.
#pragma once

#include <memory>
#include <thread>

#include "Host.h"
#include "nomnigraph/Representations/Registry.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::python {

/// The right to use a graph. That of a model never ends, as a model never changes. One that can
/// change belongs to one thread, and that of a rule or a pass ends with the call.
struct Lease {
  void require() const;

  /// Null in a guard.
  const repr::NNModule* module = nullptr;
  /// Of a model, and of a Builder.
  std::shared_ptr<const repr::NNModule> kept;
  bool isOver = false;
  /// No thread, for a model.
  std::thread::id thread;

  /// Of a pass, and of a Builder.
  std::shared_ptr<repr::Rewriter> rewriter;
  /// Where operators go just now, or null.
  repr::Builder* builder = nullptr;
  std::shared_ptr<const repr::Registry> registry;
  /// Whether an operator is being added, during which Python code may run.
  bool isAdding = false;
};
using LeaseRef = std::shared_ptr<Lease>;

/// A lease for one call of a user's function.
class Loan {
 public:
  explicit Loan(Lease terms) : lease(std::make_shared<Lease>(std::move(terms))) {
    lease->thread = std::this_thread::get_id();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { lease->isOver = true; }

  const LeaseRef lease;
};

struct View {
  /// Throws if the node is gone, or the lease is not this thread's to use.
  repr::NodeRef get() const;

  LeaseRef lease;
  repr::NodeRef node;
};
struct NodeView : View {};
struct ValueView : View {};
/// Its node is the block's Return.
struct BlockView : View {};

struct GraphView {
  static GraphView of(repr::NNModule module);
  const repr::NNModule& module() const;
  /// The module of a model, which any thread may read for as long as it likes.
  const repr::NNModule& finished() const;
  /// Throws unless `object` is a live node or value of this graph.
  repr::NodeRef own(nb::handle object) const;
  repr::NodeRef ownValue(nb::handle object) const;

  LeaseRef lease;
};

/// A Node, a Value, or None for a null handle and for an operand that is left out.
nb::object viewObject(const LeaseRef& lease, repr::NodeRef node);
nb::list viewList(const LeaseRef& lease, const std::vector<repr::NodeRef>& nodes);

void bindAlgorithms(nb::class_<GraphView>& graph);
void bindArithmetic(nb::class_<ValueView>& value);

/// What a user's function returned for some values: one, or a sequence. Arrays become constants.
std::vector<repr::NodeRef> resultsFrom(const GraphView& graph, nb::handle returned);

}  // namespace nom::python
