// Stating small modules and tensors in a line, and reading them back.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "Check.h"
#include "nomnigraph/Kernels/Evaluator.h"
#include "nomnigraph/Representations/NeuralNet.h"

namespace nom::test {

/// "f32[N,4]", "i64[]", "f32[...]".
Type type(std::string_view text);

/// A module from its inputs and its outputs as a rule's result would spell them:
/// `moduleOf("x f32[N,4]; w f32[4]", "Tanh(x * w), x + 1")`. The outputs are named y0, y1, ...
repr::NNModule moduleOf(std::string_view inputs, std::string_view outputs, int opset = 20);

/// The outputs as expressions, such as "Tanh(Mul(x, w)), Add(x, 1)".
std::string show(const repr::NNModule& module);
Names operatorNames(const repr::NNModule& module);

/// Throws unless every operator comes after its operands' producers, in a block that can see them.
void checkWellFormed(const repr::NNModule& module);

TensorData tensor(std::string_view typeText, const std::vector<double>& values);
/// Floats in [-2, 2), and integers in [0, 10).
TensorData randomTensor(DType dtype, const Shape& shape, std::uint64_t seed);
/// "" if type and shape agree and each element is within `tolerance` times (1 + its size). NaNs
/// agree.
std::string difference(const TensorData& got, const TensorData& want, double tolerance = 0);
std::string difference(const std::vector<TensorData>& got, const std::vector<TensorData>& want,
                       double tolerance = 0);

}  // namespace nom::test
