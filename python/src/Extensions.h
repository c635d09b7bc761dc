// Rules, passes and operators that are written in Python.
#pragma once

#include "Host.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::python {

/// `function` is given the graph, and may use the operators of `rules`.
transforms::Pass passOf(std::string name, std::string summary, nb::handle function,
                        const rules::RuleSet& rules);

/// From a description of the package's `Operator`.
std::shared_ptr<const repr::OpDef> operatorFrom(nb::handle description);

}  // namespace nom::python
