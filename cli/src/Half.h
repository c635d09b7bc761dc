// What `nom opt --float16` says.
#pragma once

#include "Command.h"
#include "nomnigraph/Transformations/Float16.h"

namespace nom::cli {

/// Throws if the conversion has spoilt an output or, with `verifies`, could not be measured.
void requireSoundHalves(const transforms::Float16Report& report, bool verifies);
void reportHalves(Console& console, const transforms::Float16Report& report, bool hasData);

}  // namespace nom::cli
