#include "nomnigraph/Cli/Main.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <system_error>

#include "Arguments.h"
#include "Process.h"

namespace nom::cli {
namespace {

int report(Console& console, const std::string& message, int status) {
  console.complain(message, Colour::Red);
  console.json.set("error", message);
  return status;
}

int runCommandLine(int argc, const char* const* argv, Console& console) {
  try {
    const std::array commands{optCommand(),  gradCommand(),    runCommand(),   benchCommand(),
                              dotCommand(),  checkCommand(),   infoCommand(),  partitionCommand(),
                              editCommand(), compareCommand(), reduceCommand()};
    if (Command* command = parseArguments(argc, argv, commands, console)) command->run(console);
    return 0;
  } catch (const UsageError& error) {
    return report(console, error.what(), 2);
  } catch (const rules::RulesAtFault& error) {
    console.json.set("at_fault", error.names());
    return report(console, error.what(), 1);
  } catch (const std::bad_alloc&) {
    return report(console, "out of memory", 1);
  } catch (const std::length_error&) {  // more than a container can address
    return report(console, "out of memory", 1);
  } catch (const std::exception& error) {
    return report(console, error.what(), 1);
  }
}

}  // namespace

int main(int argc, const char* const* argv, const Extensions& extensions) {
  const char* const* const end = argv + argc;
  if (argc > 1 && argv[1] == std::string_view("reduce"))
    argc = static_cast<int>(std::find(argv, end, std::string_view("--")) - argv);
  // Looked for here, so that a mistake in the other arguments is reported as JSON too.
  const bool wantsJson = std::count(argv, argv + argc, std::string_view("--json")) > 0;
  guardProcess(wantsJson);
  Console console(extensions);
  console.wantsJson = wantsJson;
  if (argv + argc != end) console.afterDashes.assign(argv + argc + 1, end);
  const int status = runCommandLine(argc, argv, console);
  if (console.wantsJson) console.write(console.json.text() + "\n");
  const int error = console.finishOutput();
  if (error == 0) return status;
  return report(console,
                "cannot write to standard output: " + std::generic_category().message(error), 1);
}

}  // namespace nom::cli
