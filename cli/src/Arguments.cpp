#include "Arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "nomnigraph/Internal/Text.h"

namespace nom::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  nom info model.onnx
  nom check my.rules
  nom opt model.onnx --rules my.rules --verify -o out.onnx
  nom dot out.onnx -o out.svg
  nom bench out.onnx

`nom COMMAND --help` describes a command.
Exit status: 0 done, 1 bad input or a failed check, 2 bad usage.)";

struct Adder {
  CLI::App& app;
  const Flag& flag;

  CLI::Option* operator()(bool* target) const {
    return app.add_flag(flag.names, *target, flag.help);
  }
  CLI::Option* operator()(int* target) const {
    return add(*target)->check(CLI::Range(flag.least, 1'000'000'000).description(""));
  }
  CLI::Option* operator()(std::string* target) const { return add(*target); }
  // One value each time, or a list would swallow the model's name after it.
  CLI::Option* operator()(std::vector<std::string>* target) const {
    return add(*target)->allow_extra_args(!flag.names.starts_with("-"));
  }

  CLI::Option* add(auto& target) const {
    return app.add_option(flag.names, target, flag.help)->type_name(flag.valueName);
  }
};

std::vector<std::string> namesIn(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::string suggestion(const std::string& unknown, const CLI::App& app, const CLI::App& used) {
  const std::string word = unknown.substr(0, unknown.find('='));
  const std::vector<std::string> names = namesIn(used);
  const std::string bare = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  if (std::ranges::count(names, "--" + bare) > 0) return "; did you mean '--" + bare + "'?";
  std::vector<std::string> takers;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (std::ranges::count(namesIn(*command), word) > 0) takers.push_back(command->get_name());
  }
  if (!takers.empty()) return " here; it is a flag of: nom " + join(takers, ", nom ");
  if (std::string near = didYouMean(word, names); !near.empty()) return near;
  const auto whole = std::ranges::find_if(names, [&](const std::string& name) {
    return bare.size() > 1 && (name.starts_with(word) || word.starts_with(name));
  });
  return whole == names.end() ? "" : "; did you mean '" + *whole + "'?";
}

}  // namespace

Command* parseArguments(int argc, const char* const* argv,
                        std::span<const std::unique_ptr<Command>> commands, Console& console) {
  CLI::App app("Rewrites, draws and runs neural networks.", "nom");
  app.get_formatter()->column_width(28);
  app.footer(kFooter);
  app.set_version_flag("--version", "nom " NOM_VERSION);
  app.require_subcommand(1);
  Command* chosen = nullptr;
  for (const auto& command : commands) {
    const Command::Description description = command->describe();
    CLI::App& sub = *app.add_subcommand(description.name, description.summary);
    sub.footer("Examples:\n" + description.examples);
    sub.callback([&] { chosen = command.get(); });
    for (const Flag& flag : description.flags) {
      CLI::Option* option = std::visit(Adder{sub, flag}, flag.target)->required(flag.isRequired);
      if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices).description(""));
    }
    sub.add_flag("--json", console.wantsJson, "Print one JSON object, on failure too");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    console.wantsJson = false;
    console.write(text.str());
  } catch (const CLI::ParseError& error) {
    const CLI::App& used = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
    const std::vector<std::string> unknown = used.remaining();
    const std::string cause = unknown.empty()
                                  ? error.what()
                                  : fmt::format("'{}' is not understood{}", unknown.front(),
                                                suggestion(unknown.front(), app, used));
    throw UsageError(
        fmt::format("{}\nSee `nom {}--help`.", cause, &used == &app ? "" : used.get_name() + " "));
  }
  return chosen;
}

}  // namespace nom::cli
