// Two small networks with seeded random weights, built through the library's own API.
#pragma once

#include <cstdint>

#include "nomnigraph/Representations/NeuralNet.h"

namespace demo {

/// One step of an LSTM: (x, hx, cx) to (hy, cy).
nom::repr::NNModule lstmCell(const nom::Dim& batch, std::int64_t inputSize,
                             std::int64_t hiddenSize);

/// Self-attention and a SiLU-gated feed-forward layer, spelled out as an exporter would.
nom::repr::NNModule transformerBlock(const nom::Dim& tokens, std::int64_t width,
                                     std::int64_t heads);

/// An RMS norm and an activation. Gemma's is in float16, and keeps its weights less 1.
enum class NormSpelling : std::uint8_t { Llama, Gemma, BySum };
nom::repr::NNModule normedLayer(NormSpelling spelling);

}  // namespace demo
