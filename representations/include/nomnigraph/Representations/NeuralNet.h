// The neural-network representation, whole: NNGraph, NNModule, NNCFGraph, nn::, Builder, Rewriter.
#pragma once

#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Representations/ControlFlow.h"
#include "nomnigraph/Representations/Edits.h"
#include "nomnigraph/Representations/Kinds.h"
#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Representations/Operators.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Representations/Registry.h"
#include "nomnigraph/Representations/Rewriter.h"
#include "nomnigraph/Representations/Selections.h"
#include "nomnigraph/Representations/Values.h"
