// Stating arrays in a line, and comparing them.
#pragma once

#include "nomnigraph/Runtime/Recorder.h"
#include "support/Modules.h"

namespace nom::test {

inline Array of(std::string_view type, const std::vector<double>& values) {
  return Array(tensor(type, values));
}

inline Array noise(const Shape& shape, std::uint64_t seed, DType dtype = DType::Float64) {
  return Array(randomTensor(dtype, shape, seed));
}

inline std::string gap(const Array& got, const Array& want, double tolerance = 1e-12) {
  return difference(got.data(), want.data(), tolerance);
}

}  // namespace nom::test

#define CHECK_IS(array, text) CHECK(nom::toString(array) == std::string(text))
