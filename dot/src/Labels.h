// What the boxes of a picture say, and their colours.
#pragma once

#include <string>

#include "nomnigraph/Representations/Module.h"

namespace nom::converters {

/// HTML-like labels. An operator's has its attributes and, if asked, its constant operands.
std::string operatorLabel(repr::NodeRef op, bool withConstants);
std::string valueLabel(repr::NodeRef value);
/// Plain text: the value's name, or what makes it.
std::string shortName(repr::NodeRef value);

const char* colourOf(const repr::OpDef& def);

}  // namespace nom::converters
