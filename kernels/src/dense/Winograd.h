// Convolutions with 3 by 3 weights by Winograd's F(2x2, 3x3), which makes four pixels from 16
// multiplications instead of 36. Its factors are 1 and 1/2, so it rounds about as a direct sum
// does.
#pragma once

#include "Image.h"

namespace nom::kernels::dense {

/// Weights of the shape [maps, channels, 3, 3], transformed and packed.
TensorData packForWinograd(const Loops& loops, const TensorData& weights);

/// For two sweeps of three taps, without stride or dilation. Returns false, with `result` spoilt,
/// if a sum is not finite: here an infinity would become a NaN, and reach its neighbours.
bool convolveByWinograd(const Loops& loops, const Source& source, Sweeps sweeps,
                        const TensorData& packed, const Finish& finish, TensorData& result,
                        const Context& context);

}  // namespace nom::kernels::dense
