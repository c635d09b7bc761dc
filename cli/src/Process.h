// What the program does when the system, not its input, stops it.
#pragma once

namespace nom::cli {

/// Turns what would kill the process without a word into an error or a message with exit status 1,
/// and has Ctrl-C leave no temporary file.
void guardProcess(bool wantsJson);

}  // namespace nom::cli
