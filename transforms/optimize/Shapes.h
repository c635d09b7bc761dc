// Collapses the arithmetic that exporters do on shapes, without fixing any dynamic dimension.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

Pass collapseShapes();

}  // namespace nom::transforms
