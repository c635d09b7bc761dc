// What an operator costs, and what is in its weights.
#pragma once

#include <string>

#include "nomnigraph/Representations/Values.h"

namespace nom::converters::scene {

/// Of a product or a convolution, with each size that varies taken as 1. It is 0 for any other.
double multiplyAddsOf(repr::NodeRef op);

/// The range, mean, deviation and share of zeros. It reads one in `stride` stretches of elements.
std::string statisticsOf(const TensorData& data, std::int64_t stride);

}  // namespace nom::converters::scene
