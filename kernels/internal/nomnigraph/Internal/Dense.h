// Float32 matrix products, convolutions and pools on the CPU, and the operators that say what each
// such kernel does besides. They are composites outside the table: only `compile` makes them.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "nomnigraph/Internal/Schedule.h"

namespace nom::kernels {

/// The dense form of MatMul, Conv, ConvTranspose, MaxPool, AveragePool or GlobalAveragePool, or
/// null. Each has the attributes of its original, and `stands_for`, its name in a profile.
///
/// - The first three take `scale`, `bias` and `residual` after their two operands, and give
///   `Clip(result * scale + bias + residual, low, high)`. The first two are vectors.
/// - prim::MatMul transposes its operands by `perm_a` and `perm_b`, and their product by `perm_c`.
///   Its operands are no vectors, and `perm_c` keeps the last axis.
/// - The others give images with the channels last. They take one so if `channels_last` is set.
const repr::OpDef* denseFormOf(const repr::OpDef& original);
bool isDenseForm(const repr::OpDef& def);
/// Whether this is an LSTM or a GRU in the usual form, which is quicker as one step than by its
/// body.
bool hasRecurrenceStep(repr::NodeRef op);
/// prim::Attend(q, k, v, mask) is `MatMul(Softmax(MatMul(q, k) * scale + mask), v)` on float32 of
/// rank 4, exactly as exporters spell it. Its operands are transposed by `perm_q`, `perm_k` and
/// `perm_v`, and its result by `perm_y`. Each head of k and v serves `group` heads of q. With
/// `clears_nan`, a NaN of the softmax is 0.
const repr::OpDef& attentionForm();
/// Whether this is a MatMulNBits whose 4-bit weights the CPU multiplies as they are.
bool hasNibbleStep(repr::NodeRef op);
/// Whether this is that form, or an Attention that the back ends take whole, without ever holding
/// all its scores.
bool hasAttentionStep(repr::NodeRef op);

inline constexpr std::size_t kScaleOperand = 2, kBiasOperand = 3, kResidualOperand = 4;

/// The permutations that move the channels of an image from the second axis to the last, and back.
repr::Ints toChannelsLast(std::size_t rank);
repr::Ints toChannelsFirst(std::size_t rank);

/// Makes the steps for one module.
class DenseSteps {
 public:
  /// For the dense forms, and for MatMul and Transpose of float32. Packs constant weights.
  Backend::Step prepare(repr::NodeRef op);
  /// As Backend's, for an operator that got a step.
  bool hasPacked(repr::NodeRef op) const;

 private:
  /// By constant, as an unrolled loop multiplies by one many times.
  std::map<NodeId, TensorData> packed_;
};

}  // namespace nom::kernels
