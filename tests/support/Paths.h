// Where the checkout and the build are.
#pragma once

#include <string>

namespace nom::test {

std::string sourceFolder();
std::string buildFolder();

}  // namespace nom::test
