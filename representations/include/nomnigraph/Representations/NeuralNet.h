// The neural-network representation, whole: NNGraph, NNModule, nn:: queries, Builder and Rewriter.
#pragma once

#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Representations/Operators.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Representations/Rewriter.h"
#include "nomnigraph/Representations/Values.h"
