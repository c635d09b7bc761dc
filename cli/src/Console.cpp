#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "Command.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

std::string painted(std::FILE* stream, Colour colour, std::string_view word) {
  const char* refusal = std::getenv("NO_COLOR");
  if ((refusal && *refusal != 0) || !takesEscapes(stream)) return std::string(word);
  return fmt::format("\x1b[1;3{}m{}\x1b[0m", static_cast<char>(colour), word);
}

}  // namespace

void Console::put(const std::string& text) {
  progress_.show("");
  if (outputError_ == 0 && std::fputs(text.c_str(), stdout) < 0) outputError_ = errno;
}

void Console::write(std::string_view text) { put(printable(text)); }

void Console::printLine(const std::string& line) {
  if (!wantsJson) write(line + "\n");
}

void Console::printVerdict(Colour colour, std::string_view word, std::string_view rest) {
  if (!wantsJson) put(painted(stdout, colour, word) + printable(rest) + "\n");
}

void Console::complain(std::string_view text, Colour colour) {
  progress_.show("");
  finishOutput();
  std::fputs((painted(stderr, colour, "nom:") + " " + printable(text) + "\n").c_str(), stderr);
}

int Console::finishOutput() {
  if (outputError_ == 0 && std::fflush(stdout) != 0) outputError_ = errno;
  return outputError_ == EPIPE ? 0 : outputError_;
}

}  // namespace nom::cli
