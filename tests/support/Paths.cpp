#include "Paths.h"

namespace nom::test {

std::string sourceFolder() { return NOM_SOURCE_DIR; }

std::string buildFolder() { return NOM_BUILD_DIR; }

}  // namespace nom::test
