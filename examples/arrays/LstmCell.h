// An LSTM cell, written as ordinary C++.
#pragma once

#include <nomnigraph/Runtime/Tracing.h>

namespace demo {

/// Returns the new hidden state and the new cell state.
inline std::pair<nom::Array, nom::Array> lstmStep(const nom::Array& x, const nom::Array& hx,
                                                  const nom::Array& cx, const nom::Array& wx,
                                                  const nom::Array& wh) {
  const std::vector<nom::Array> gates = split(matmul(x, wx) + matmul(hx, wh), 4, 1);
  const nom::Array cy = sigmoid(gates[1]) * cx + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cy), cy};
}

/// The same lines as a graph, for operands like these five.
inline nom::repr::NNModule traceLstmStep(const std::vector<nom::Array>& operands) {
  nom::Tracer tracer;
  tracer.start();
  std::vector<nom::Array> in;
  for (const char* name : {"x", "hx", "cx", "wx", "wh"})
    in.push_back(tracer.input(name, operands.at(in.size())));
  const auto [hy, cy] = lstmStep(in[0], in[1], in[2], in[3], in[4]);
  return tracer.module({{"hy", hy}, {"cy", cy}});
}

}  // namespace demo
