#include "nomnigraph/Transformations/Check.h"
namespace nom::rules { std::vector<Verdict> checkGradients(const RuleSet&, std::size_t) { return {}; } }
