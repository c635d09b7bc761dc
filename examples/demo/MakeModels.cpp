// Saves the demo's models as ONNX files in the current folder.
#include <iostream>

#include "Models.h"
#include "nomnigraph/Converters/Files.h"

int main() {
  try {
    nom::converters::saveModel(demo::lstmCell(4096, 32, 64), "lstm_cell.onnx");
    nom::converters::saveModel(demo::transformerBlock(256, 64, 2), "transformer.onnx");
    nom::converters::saveModel(demo::normedLayer(demo::NormSpelling::Llama), "norm_llama.onnx");
    nom::converters::saveModel(demo::normedLayer(demo::NormSpelling::Gemma), "norm_gemma.onnx");
    nom::converters::saveModel(demo::normedLayer(demo::NormSpelling::BySum), "norm_by_sum.onnx");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
