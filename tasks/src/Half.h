// What `nom opt --float16` says.
#pragma once

#include "nomnigraph/Tasks/Account.h"
#include "nomnigraph/Transformations/Float16.h"

namespace nom::tasks {

/// Throws if the conversion has spoilt an output or, with `verifies`, could not be measured.
void requireSoundHalves(const transforms::Float16Report& report, bool verifies);
void reportHalves(Account& account, const transforms::Float16Report& report, bool hasData);

}  // namespace nom::tasks
