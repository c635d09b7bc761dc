// LSTM and GRU in their usual forms. The inputs of all steps are weighted by one product, and each
// step then costs a product with the state and a few passes over the gates.
#include <algorithm>
#include <array>
#include <functional>

#include "cpu/SimdLoops.h"
#include "dense/Multiply.h"
#include "dense/Steps.h"
#include "nomnigraph/Representations/Queries.h"
#include "program/ScalarLoops.h"

namespace nom::kernels {
namespace dense {
namespace {

enum LayerOperand : std::uint8_t {
  kLayerInput,
  kLayerWeights,
  kLayerRecurrence,
  kLayerBiases,
  kLayerLengths,
  kLayerState,
  kLayerCell,
  kLayerPeepholes
};

/// Some rows of one direction's weights, packed so that they multiply a row from the right.
struct Weighting {
  Weighting() = default;
  Weighting(const TensorData& all, Index direction, Index first, Index count)
      : depth(all.shape()[2]), columns(count) {
    const TensorData own = all.aligned();
    Matrices matrices{.data = floatsOf(own) + (direction * all.shape()[1] + first) * depth,
                      .columns = count,
                      .columnStep = depth};
    matrices.depth.add(depth, {.a = 1});
    packed = pack(bestLoops(), matrices, {});
  }

  /// For so many dense rows, whose results lie `step` apart.
  Product productOf(Index rows, Index step) const {
    Product product{.b = &packed, .row = {{0, depth}}, .columns = columns};
    product.rows.add(rows, {.a = depth, .c = step});
    return product;
  }

  TensorData packed;
  Index depth = 0, columns = 0;
};

struct DirectionWeights {
  /// A GRU has the last gate of its state apart.
  Weighting ofInput, ofState, ofLastGate;
};

/// One direction of one call.
class Recurrence {
 public:
  Recurrence(const KernelCall& call, const DirectionWeights& weights, Index direction)
      : call_(call),
        weights_(weights),
        direction_(direction),
        steps_(call.input(0).shape()[0]),
        batch_(call.input(0).shape()[1]),
        hidden_(weights.ofState.depth),
        width_(weights.ofInput.columns),
        isLong_(width_ == 4 * hidden_),
        state_(initial(kLayerState)),
        cell_(initial(kLayerCell)),
        scratch_(state_.size()),
        lengths_(call.has(kLayerLengths) ? call.input(kLayerLengths).toInts()
                                         : Shape(batch_, steps_)),
        gates_(static_cast<std::size_t>(batch_ * width_)),
        ofState_(weights.ofState.productOf(batch_, width_)),
        ofLastGate_(weights.ofLastGate.productOf(batch_, width_)) {
    if (call.has(kLayerBiases))
      biases_ = floatsOf(call.input(kLayerBiases)) + direction * 2 * width_;
    ofState_.a = state_.data();
    ofState_.c = gates_.data();
    ofLastGate_.c = gates_.data() + 2 * hidden_;
    if (!biases_) return;
    ofState_.finish.bias = biases_ + width_;
    ofLastGate_.finish.bias = biases_ + width_ + 2 * hidden_;
  }

  /// Sets this direction's part of the results.
  void run(std::span<RunValue> results) {
    TensorData inputs = call_.context.allocate(DType::Float32, {steps_, batch_, width_});
    Product all = weights_.ofInput.productOf(steps_ * batch_, width_);
    all.a = floatsOf(call_.input(kLayerInput));
    all.c = mutableFloatsOf(inputs);
    all.finish.bias = biases_;
    multiply(bestLoops(), all, call_.context);

    const Index directions = results[0].tensor.shape()[1];
    const bool isReversed = direction_ == 1 || call_.op.getString("direction") == "reverse";
    float* y = mutableFloatsOf(results[0].tensor) + direction_ * batch_ * hidden_;
    // An item waits while the time is beyond its length, so in reverse it starts at its own end.
    for (Index step = 0; step < steps_; ++step) {
      const Index time = isReversed ? steps_ - 1 - step : step;
      const float* input = floatsOf(inputs) + time * batch_ * width_;
      isLong_ ? longStep(input, time) : gatedStep(input, time);
      for (Index item = 0; item < batch_; ++item) {
        float* to = y + (time * directions * batch_ + item) * hidden_;
        time < lengths_[item] ? std::copy_n(state_.data() + item * hidden_, hidden_, to)
                              : std::fill_n(to, hidden_, 0.0F);
      }
    }
    for (std::size_t index = 1; index < results.size(); ++index) {
      for (Index item = 0; item < batch_; ++item) {
        float* to = mutableFloatsOf(results[index].tensor) + (direction_ * batch_ + item) * hidden_;
        lengths_[item] > 0
            ? std::copy_n((index == 1 ? state_ : cell_).data() + item * hidden_, hidden_, to)
            : std::fill_n(to, hidden_, 0.0F);
      }
    }
  }

 private:
  std::vector<float> initial(std::size_t index) const {
    std::vector<float> values(static_cast<std::size_t>(batch_ * hidden_));
    if (call_.has(index))
      std::copy_n(floatsOf(call_.input(index)) + direction_ * batch_ * hidden_, values.size(),
                  values.begin());
    return values;
  }

  static Loop loopFor(Opcode opcode) {
    return quickestLoop(opcode, DType::Float32, DType::Float32);
  }
  void apply(Loop loop, float* to, const float* from, Index gates = 1) const {
    loop(to, from, nullptr, nullptr, static_cast<std::size_t>(gates * hidden_));
  }

  /// Calls `work` with the number, the gates and the state of each item that goes on.
  void forEachItem(Index time, const auto& work) {
    for (Index item = 0; item < batch_; ++item) {
      if (time < lengths_[item])
        work(item, gates_.data() + item * width_, state_.data() + item * hidden_);
    }
  }

  void longStep(const float* input, Index time) {
    ofState_.finish.residual = input;
    multiply(bestLoops(), ofState_, call_.context);
    forEachItem(time, [&, size = hidden_](Index item, float* gates, float* state) {
      float* cell = cell_.data() + item * size;
      apply(sigmoid_, gates, gates, 3);
      apply(tanh_, gates + 3 * size, gates + 3 * size);
      for (Index at = 0; at < size; ++at)
        cell[at] = gates[2 * size + at] * cell[at] + gates[at] * gates[3 * size + at];
      apply(tanh_, state, cell);
      for (Index at = 0; at < size; ++at) state[at] *= gates[size + at];
    });
  }

  void gatedStep(const float* input, Index time) {
    const bool resetsLater = call_.op.getInt("linear_before_reset") != 0;
    ofState_.finish.residual = input;
    multiply(bestLoops(), ofState_, call_.context);
    forEachItem(time, [&, size = hidden_](Index item, float* gates, const float* state) {
      apply(sigmoid_, gates, gates, 2);
      if (!resetsLater)
        std::transform(state, state + size, gates + size, scratch_.begin() + item * size,
                       std::multiplies<>());
    });
    ofLastGate_.a = (resetsLater ? state_ : scratch_).data();
    multiply(bestLoops(), ofLastGate_, call_.context);
    forEachItem(time, [&, size = hidden_](Index item, float* gates, float* state) {
      float* fresh = gates + 2 * size;
      if (resetsLater)
        std::transform(fresh, fresh + size, gates + size, fresh, std::multiplies<>());
      std::transform(fresh, fresh + size, input + item * width_ + 2 * size, fresh, std::plus<>());
      apply(tanh_, fresh, fresh);
      for (Index at = 0; at < size; ++at)
        state[at] = (1 - gates[at]) * fresh[at] + gates[at] * state[at];
    });
  }

  const KernelCall& call_;
  const DirectionWeights& weights_;
  Index direction_, steps_, batch_, hidden_, width_;
  bool isLong_;
  std::vector<float> state_, cell_, scratch_;
  Shape lengths_;
  std::vector<float> gates_;
  Product ofState_, ofLastGate_;
  const float* biases_ = nullptr;
  Loop sigmoid_ = loopFor(Opcode::Sigmoid), tanh_ = loopFor(Opcode::Tanh);
};

}  // namespace

Backend::Step recurrenceStep(repr::NodeRef op) {
  const auto constant = [&](std::size_t index) -> const TensorData& {
    return *repr::nn::getConstant(repr::nn::getInput(op, index));
  };
  const TensorData &w = constant(kLayerWeights), &r = constant(kLayerRecurrence);
  const Index width = r.shape()[1], hidden = r.shape()[2],
              joint = width == 4 * hidden ? width : 2 * hidden;
  std::vector<DirectionWeights> directions;
  for (Index direction = 0; direction < r.shape()[0]; ++direction) {
    directions.push_back({{w, direction, 0, width}, {r, direction, 0, joint}});
    if (joint < width) directions.back().ofLastGate = {r, direction, joint, hidden};
  }
  return [directions](KernelCall& call) {
    if (call.input(0).size() == 0) return false;
    for (std::size_t index = 0; index < call.results.size(); ++index) call.allocateResult(index);
    for (Index direction = 0; const DirectionWeights& weights : directions)
      Recurrence(call, weights, direction++).run(call.results);
    return true;
  };
}

}  // namespace dense

bool hasRecurrenceStep(repr::NodeRef op) {
  using namespace repr;
  const bool isLong = nn::isOperator(op, "LSTM");
  if (!isLong && !nn::isOperator(op, "GRU")) return false;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const TensorData *w = nn::getConstant(nn::getInput(op, dense::kLayerWeights)),
                   *r = nn::getConstant(nn::getInput(op, dense::kLayerRecurrence));
  const NodeRef peepholes = nn::getInput(op, dense::kLayerPeepholes);
  const auto isUsual = [](const TensorData* weights) {
    return weights && weights->dtype() == DType::Float32 && weights->rank() == 3 &&
           weights->size() > 0;
  };
  if (!isUsual(w) || !isUsual(r) || r->shape()[1] != (isLong ? 4 : 3) * r->shape()[2] ||
      !std::equal(r->shape().begin(), r->shape().end() - 1, w->shape().begin()))
    return false;
  if (const auto* names = std::get_if<Strings>(&data.getAttribute("activations"))) {
    for (std::size_t index = 0; index < names->size(); ++index) {
      if ((*names)[index] != (index % (isLong ? 3 : 2) == 0 ? "Sigmoid" : "Tanh")) return false;
    }
  }
  return !data.hasAttribute("clip") && data.getInt("layout") == 0 &&
         (!isLong || data.getInt("input_forget") == 0) && (!peepholes || nn::isAbsent(peepholes));
}

}  // namespace nom::kernels
