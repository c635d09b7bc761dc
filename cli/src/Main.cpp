#include "nomnigraph/Cli/Main.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "Arguments.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

int report(Console& console, const std::string& message, int status) {
  console.notice(message);
  console.json.set("error", message);
  return status;
}

int runCommandLine(int argc, const char* const* argv, Console& console) {
  try {
    const std::array commands{optCommand(), gradCommand(),  runCommand(), benchCommand(),
                              dotCommand(), checkCommand(), infoCommand()};
    if (Command* command = parseArguments(argc, argv, commands, console)) command->run(console);
    return 0;
  } catch (const UsageError& error) {
    return report(console, error.what(), 2);
  } catch (const rules::RulesAtFault& error) {
    console.json.set("at_fault", error.names());
    return report(console, error.what(), 1);
  } catch (const std::bad_alloc&) {
    return report(console, "out of memory", 1);
  } catch (const std::exception& error) {
    return report(console, error.what(), 1);
  }
}

}  // namespace

void Console::write(std::string_view text) {
  progress.show("");
  std::fputs(printable(text).c_str(), stdout);
}

void Console::notice(std::string_view text) {
  progress.show("");
  std::fflush(stdout);
  std::fputs(("nom: " + printable(text) + "\n").c_str(), stderr);
}

int main(int argc, const char* const* argv, const Extensions& extensions) {
  // So that a limit on file size is an error with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  Console console(extensions);
  // Looked for here, so that a mistake in the other arguments is reported as JSON too.
  console.wantsJson = std::count(argv, argv + argc, std::string_view("--json")) > 0;
  const int status = runCommandLine(argc, argv, console);
  if (console.wantsJson) console.write(console.json.text() + "\n");
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return report(console, "cannot write to standard output", 1);
  return status;
}

}  // namespace nom::cli
