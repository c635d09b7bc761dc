// Parsing the command line. It keeps CLI11's heavy header in one source file.
#pragma once

#include <span>

#include "Command.h"

namespace nom::cli {

/// Fills in the flags of the command that was named, and returns it. Returns null once it has
/// printed the help or the version. Throws a UsageError.
Command* parseArguments(int argc, const char* const* argv,
                        std::span<const std::unique_ptr<Command>> commands, Console& console);

}  // namespace nom::cli
