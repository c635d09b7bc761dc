// Runs an LSTM cell on five tensor files. Writes hy.npy, cy.npy, and the cell as lstm.onnx.
#include <nomnigraph/Converters/Files.h>

#include <iostream>

#include "LstmCell.h"

int main(int argc, char** argv) try {
  if (argc != 6) throw nom::Error("usage: lstm_example X HX CX WX WH, each a .npy or .pb file");
  std::vector<nom::Array> in;
  for (int index = 1; index < argc; ++index) in.push_back(nom::loadArray(argv[index]));
  const auto [hy, cy] = demo::lstmStep(in[0], in[1], in[2], in[3], in[4]);
  std::cout << hy << '\n';
  saveArray(hy, "hy.npy");
  saveArray(cy, "cy.npy");
  nom::converters::saveModel(demo::traceLstmStep(in), "lstm.onnx");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
