// What few operators have, kept out of line so that the others stay small.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::repr {

struct NeuralNetOperator::Details {
  Attributes attributes;
  std::vector<std::unique_ptr<Block>> blocks;
  std::string preserved;
  std::unique_ptr<Annotation> annotation;
};

}  // namespace nom::repr
