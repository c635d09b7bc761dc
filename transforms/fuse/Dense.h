// The dense forms of products, convolutions and pools on the CPU. Internal/Dense.h describes them.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

/// Gives convolutions and pools their dense forms, which keep the channels last.
Pass moveChannelsLast();
/// Those and products take in the transposes, biases, residuals and clamps around them.
Pass absorbNeighbours();
/// A softmax between two products becomes prim::Attend. This is for CUDA too.
Pass formAttention();

}  // namespace nom::transforms
