// Each thread's stack of transformations.
#include "Cell.h"

namespace nom {
namespace eager {
namespace {

struct Stack : std::vector<Transformation*> {
  /// A static layer that was never stopped outlives its thread's stack.
  ~Stack() {
    while (!empty()) back()->stop();
  }
};

thread_local Stack stack;
thread_local std::string scopes;
thread_local bool checking = false;

/// Takes the top layer off for the time of one of its hooks.
class TopLayer {
 public:
  TopLayer() : layer_(stack.back()) { stack.pop_back(); }
  TopLayer(const TopLayer&) = delete;
  TopLayer& operator=(const TopLayer&) = delete;
  ~TopLayer() { stack.push_back(layer_); }
  Transformation* operator->() const { return layer_; }

 private:
  Transformation* layer_;
};

}  // namespace

const std::vector<Transformation*>& layers() { return stack; }
const std::string& scopePrefix() { return scopes; }

std::vector<Array> dispatch(const Operation& operation, std::span<const Array> operands) {
  if (stack.empty()) return compute(operation, operands);
  std::vector<Array> results = TopLayer()->apply(operation, operands);
  if (results.size() != operation.resultCount || std::ranges::any_of(results, &Array::isNull)) {
    fail("a Transformation must give {} its {} results, none of them null", operation.def.name,
         operation.resultCount);
  }
  return results;
}

void announce(Transformation::Event event, const Array& array) {
  if (stack.empty()) return;
  const TopLayer top;
  announce(event, array);
  top->notice(event, array);
}

void announceSize(const Array& array, std::optional<std::size_t> axis) {
  if (stack.empty()) return;
  const TopLayer top;
  announceSize(array, axis);
  top->noticeSize(array, axis);
}

Shape shapeToCheck(const Array& array) {
  struct Checking {
    bool before = std::exchange(checking, true);
    ~Checking() { checking = before; }
  };
  const Checking meanwhile;
  return array.shape();
}

bool isOnlyChecking() { return checking; }

Array identity(const Array& array, std::optional<Device> device) {
  static const repr::OpDef& kIdentity = repr::operatorNamed("Identity");
  cellOf(array);
  return dispatch({kIdentity, {}, 1, device}, {&array, 1}).front();
}

WithoutLayers::WithoutLayers() { hidden_.swap(stack); }
WithoutLayers::~WithoutLayers() { hidden_.swap(stack); }

}  // namespace eager

Transformation::~Transformation() {
  if (isStarted_) std::erase(eager::stack, this);
}

void Transformation::start() {
  if (isStarted_) fail("start: this layer has been started already");
  eager::stack.push_back(this);
  isStarted_ = true;
}

void Transformation::stop() {
  if (std::ranges::count(eager::stack, this) == 0)
    fail("stop: this layer has not been started on this thread");
  if (eager::stack.back() != this) fail("stop: a layer that was started later must stop first");
  eager::stack.pop_back();
  isStarted_ = false;
}

std::vector<Array> Transformation::apply(const Operation& operation,
                                         std::span<const Array> operands) {
  return eager::dispatch(operation, operands);
}

Scope::Scope(const std::string& name) : outerLength_(eager::scopes.size()) {
  eager::scopes += name + ".";
}

Scope::~Scope() { eager::scopes.resize(std::min(outerLength_, eager::scopes.size())); }

}  // namespace nom
