// Files, and the work of each command. Options come as the package's functions have tidied them.
#include "nomnigraph/Tasks/Tasks.h"

#include "Arrays.h"
#include "Extensions.h"
#include "Resident.h"
#include "Views.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::python {
namespace {

using repr::NNModule;
using rules::RuleSet;
using Names = std::vector<std::string>;
using NamePairs = std::vector<std::pair<std::string, std::string>>;
using Model = const GraphView&;
using Options = const nb::dict&;

template <typename T>
T option(Options options, const char* name) {
  return castFor<T>(name, options[name]);
}

bool isSet(Options options, const char* name) { return bool(nb::bool_(options[name])); }

tasks::WatchOptions watchOptions(Options options) {
  return {.verifies = isSet(options, "verify"),
          .allowsUnchecked = isSet(options, "allow_unchecked"),
          .traceFolder = option<std::string>(options, "trace"),
          .title = "model",
          .tracedSteps = option<std::uint16_t>(options, "trace_steps"),
          .data = feedsOf(options["data"])};
}

tasks::OptimizeRequest optimizeRequest(Options options) {
  tasks::OptimizeRequest request{
      .options = {.rules = option<RuleSet>(options, "rules"),
                  .passes = option<Names>(options, "passes"),
                  .skip = option<Names>(options, "skip"),
                  .exact = isSet(options, "exact"),
                  .foldLimit = option<std::size_t>(options, "fold_limit"),
                  .opset = option<std::uint16_t>(options, "opset"),
                  .target = option<std::optional<RuleSet>>(options, "target")},
      .shapes = option<std::vector<std::pair<std::string, Shape>>>(options, "shape"),
      .explained = option<Names>(options, "explain"),
      .toFloat16 = isSet(options, "float16")};
  using Passes = std::vector<std::tuple<std::string, std::string, nb::object>>;
  for (const auto& [name, summary, function] : option<Passes>(options, "own_passes"))
    request.options.extraPasses.push_back(passOf(name, summary, function, request.options.rules));
  return request;
}

nb::tuple optimizeModel(Model model, Options options) {
  const tasks::OptimizeRequest request = optimizeRequest(options);
  Task task("rewriting");
  tasks::Watch watch(task, watchOptions(options));
  NNModule module = model.finished().copy();
  const auto report = task.run([&] { tasks::optimize(watch, module, request, [] {}); });
  return nb::make_tuple(GraphView::of(std::move(module)), report);
}

nb::tuple gradOfModel(Model model, Options options) {
  const tasks::GradRequest request{.options = {.wrt = option<Names>(options, "wrt"),
                                               .of = option<Names>(options, "of"),
                                               .rules = option<RuleSet>(options, "rules"),
                                               .wrtWeights = isSet(options, "weights"),
                                               .feedWeights = isSet(options, "feed_weights"),
                                               .opset = option<std::uint16_t>(options, "opset"),
                                               .skip = option<Names>(options, "skip")},
                                   .splits = isSet(options, "split")};
  Task task("differentiating");
  tasks::Watch watch(task, watchOptions(options));
  NNModule module = model.finished().copy();
  std::vector<GraphView> results;
  const auto report = task.run([&] {
    tasks::grad(watch, module, request, [&](const NNModule& result, bool isBackward) {
      results.insert(results.begin(), GraphView::of(result.copy()));
      return std::string(isBackward ? "backward" : request.splits ? "forward" : "gradient");
    });
  });
  return nb::make_tuple(results, report);
}

nb::tuple editModel(Model model, Options options) {
  tasks::EditRequest request{.options = {.inputs = option<Names>(options, "input"),
                                         .outputs = option<Names>(options, "output"),
                                         .exposed = option<Names>(options, "expose"),
                                         .renamed = option<NamePairs>(options, "rename")},
                             .connections = option<NamePairs>(options, "connect")};
  using Axes = std::vector<std::tuple<std::string, std::int64_t, std::string>>;
  for (const auto& [input, axis, name] : option<Axes>(options, "dynamic"))
    request.options.dynamic.push_back({input, axis, name});
  const auto then = option<std::optional<GraphView>>(options, "then");
  Task task("editing");
  tasks::Watch watch(task, watchOptions(options));
  NNModule module = model.finished().copy();
  const auto report = task.run([&] {
    std::optional<NNModule> next;
    if (then) request.next = &next.emplace(tasks::inOnnxForm(then->finished().copy()));
    module =
        tasks::edit(watch, tasks::inOnnxForm(std::move(module)), request, [](const NNModule&) {});
  });
  return nb::make_tuple(GraphView::of(std::move(module)), report);
}

nb::tuple partitionModel(Model model, const RuleSet& target, Options options) {
  Task task("partitioning");
  tasks::Watch watch(task, watchOptions(options));
  NNModule module = model.finished().copy();
  std::vector<std::pair<std::string, GraphView>> regions;
  const auto report = task.run([&] {
    module = tasks::inOnnxForm(std::move(module));
    for (transforms::Region& each : tasks::partition(watch, module, target, {}, [](const auto&) {}))
      regions.emplace_back(tasks::shortNameOf(each), GraphView::of(std::move(each.model)));
  });
  return nb::make_tuple(GraphView::of(std::move(module)), regions, report);
}

auto compareModels(Model a, Model b, nb::handle data, double tolerance) {
  const Feeds feeds = feedsOf(data);
  Task task("running both models");
  return task.run([&] {
    const std::string difference =
        tasks::compare(task, tasks::inOnnxForm(a.finished().copy()),
                       tasks::inOnnxForm(b.finished().copy()), feeds, tolerance);
    if (!difference.empty()) task.print("\nT{}.", difference.substr(1));
  });
}

GraphView reduceModel(Model model, const nb::callable& stillFails) {
  NNModule module = model.finished().copy();
  Job("reducing").run([&] {
    module =
        transforms::reduced(tasks::inOnnxForm(std::move(module)), [&](const NNModule& candidate) {
          bool fails = false;
          inPython([&] { fails = bool(nb::bool_(stillFails(GraphView::of(candidate.copy())))); });
          return fails;
        });
  });
  return GraphView::of(std::move(module));
}

nb::tuple drawPicture(Model model, Options options) {
  using View = converters::PictureOptions::View;
  const tasks::DrawRequest request{
      .options = {.view = static_cast<View>(option<int>(options, "view")),
                  .isPage = isSet(options, "page"),
                  .around = option<std::string>(options, "around"),
                  .depth = option<std::uint16_t>(options, "depth"),
                  .collapse = option<std::uint16_t>(options, "collapse"),
                  .open = option<Names>(options, "open"),
                  .whole = isSet(options, "whole"),
                  .leftToRight = isSet(options, "horizontal")},
      .rules = option<RuleSet>(options, "rules"),
      .appliesRules = isSet(options, "applies_rules"),
      .match = option<std::string>(options, "match"),
      .target = option<std::optional<RuleSet>>(options, "target"),
      .fused = isSet(options, "fused"),
      .data = options["data"].is_none() ? std::nullopt : std::optional(feedsOf(options["data"]))};
  const auto other = option<std::optional<GraphView>>(options, "diff");
  Task task("drawing");
  tasks::Drawing drawing;
  const auto report = task.run([&] {
    drawing = tasks::draw(task, model.finished().copy(),
                          other ? std::optional(other->finished().copy()) : std::nullopt, request);
    task.print("{}", drawing.summary);
  });
  return nb::make_tuple(drawing.dot, report);
}

CompileOptions compileOptions(Options options) {
  return {.threads = option<int>(options, "threads"),
          .fuse = !isSet(options, "no_fuse"),
          .rules = option<RuleSet>(options, "rules"),
          .device = isSet(options, "on_cuda") ? Device::Cuda : Device::Cpu,
          .skip = option<Names>(options, "skip"),
          .seed = option<std::optional<std::uint64_t>>(options, "seed")};
}

/// IR text is lowered for the data, as `nom run` does it.
NNModule runnable(Model model, const CompileOptions& options, const Feeds& data) {
  NNModule module = model.finished().copy();
  transforms::prepareScript(module, {.rules = options.rules},
                            {.samples = data, .opset = repr::kNewestOpset});
  return module;
}

struct Compiled {
  std::shared_ptr<const Executable> executable;
};

nb::tuple compileModel(Model model, Options options) {
  const CompileOptions how = compileOptions(options);
  Task task("compiling");
  tasks::Watch watch(task, watchOptions(options));
  Compiled compiled;
  const auto report = task.run([&] {
    compiled.executable = std::make_shared<Executable>(
        tasks::compile(watch, runnable(model, how, watch.data()), how));
    task.print("{}", compiled.executable->describeMachine());
    watch.reportVerification();
  });
  return nb::make_tuple(compiled, report);
}

nb::list runCompiled(const Compiled& compiled, nb::handle inputs) {
  const Feeds feeds = feedsOf(inputs);
  std::vector<TensorData> outputs;
  Job("running").run([&] { outputs = compiled.executable->run(feeds); });
  nb::list arrays;
  for (TensorData& each : outputs) arrays.append(arrayOf(std::move(each)));
  return arrays;
}

auto benchModel(Model model, Options options) {
  const tasks::BenchRequest request{compileOptions(options), option<int>(options, "repeat"),
                                    option<std::uint16_t>(options, "top")};
  Task task("timing");
  tasks::Watch watch(task, watchOptions(options));
  return task.run([&] {
    tasks::bench(watch, runnable(model, request.options, watch.data()), request,
                 [](const auto&) {});
  });
}

/// Runs `work` as a job, and returns what that does.
template <typename Work>
auto unlocked(const char* doing, const Work& work) {
  std::optional<decltype(work())> result;
  Job(doing).run([&] { result.emplace(work()); });
  return std::move(*result);
}

void bindFiles(nb::module_& module) {
  using converters::Weights;
  using Seconds = std::chrono::duration<double>;
  const auto limit = [](double seconds) {
    return std::chrono::duration_cast<std::chrono::milliseconds>(Seconds(std::min(seconds, 1e6)));
  };
  module
      .def("load",
           [](const std::string& path, const RuleSet& rules, bool isMapped) {
             return unlocked("reading the model", [&] {
               return GraphView::of(converters::loadModel(
                   path, rules.registry(), isMapped ? Weights::Mapped : Weights::Snapshot));
             });
           })
      .def("parse",
           [](const nb::bytes& bytes, const RuleSet& rules) {
             const std::string_view text(bytes.c_str(), bytes.size());
             return unlocked("reading the model", [&] {
               return GraphView::of(converters::parseOnnx(std::string(text), rules.registry()));
             });
           })
      .def("save",
           [](Model model, const std::string& path) {
             return unlocked("writing the model", [&] {
               return converters::saveModel(model.finished(), path).string();
             });
           })
      .def("serialize",
           [](Model model) {
             const std::string bytes = unlocked(
                 "writing the model", [&] { return converters::serializeOnnx(model.finished()); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("render_svg",
           [limit](const std::string& dot, double seconds) {
             return unlocked("laying the graph out",
                             [&] { return converters::renderSvg(dot, limit(seconds)); });
           })
      .def("save_picture",
           [limit](const std::string& dot, const std::string& path, double seconds) {
             Job("laying the graph out").run([&] {
               converters::savePicture(dot, path, limit(seconds));
             });
           });
}

void bindReports(nb::module_& module) {
  module
      .def("info",
           [](Model model) {
             Task task("describing");
             return task.run([&] { tasks::describeModel(task, model.finished()); });
           })
      .def("explain",
           [](Model model, const RuleSet& rules, const Names& names) {
             Task task("explaining");
             return task.run([&] {
               NNModule copy = model.finished().copy();
               tasks::explain(task, copy, rules, names);
             });
           })
      .def("check",
           [](const RuleSet& rules, bool proves, double seconds) {
             Task task("checking");
             const std::chrono::duration<double> limit(std::min(seconds, 1e6));
             return task.run(
                 [&] { tasks::check(task, rules, proves ? std::optional(limit) : std::nullopt); });
           })
      .def("list_steps",
           [](const std::string& command, const RuleSet& rules) {
             Task task("listing");
             return task.run([&] {
               tasks::listPipeline(task, command == "grad" ? gradientPipeline({.rules = rules})
                                         : command == "compile"
                                             ? compilePipeline({.rules = rules})
                                             : transforms::optimizePipeline({.rules = rules}));
             });
           })
      .def("compare", compareModels, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("bench", benchModel);
}

}  // namespace

void bindTasks(nb::module_& module) {
  bindFiles(module);
  bindReports(module);
  nb::class_<Compiled>(module, "Compiled")
      .def(nb::init<const Compiled&>())
      .def("run", runCompiled, nb::arg("inputs"),
           "Returns the outputs, in order, for a dict of arrays by name. An input that has a "
           "default\n"
           "may be left out. Many threads may call this at once.")
      .def(
          "run_on_device",
          [](const Compiled& compiled, const nb::dict& inputs) {
            return runOnDevice(*compiled.executable, inputs);
          },
          nb::arg("inputs"),
          "Like `run`, but inputs may be on the CUDA device, and the outputs stay there.");
  bindResident(module);
  module.def("optimize", optimizeModel)
      .def("grad", gradOfModel)
      .def("edit", editModel)
      .def("partition", partitionModel)
      .def("reduce", reduceModel)
      .def("dot", drawPicture)
      .def("compile", compileModel)
      .def("cuda_sources", [](Model model, const RuleSet& rules) {
        return unlocked("compiling",
                        [&] { return cudaSources(model.finished(), {.rules = rules}); });
      });
}

}  // namespace nom::python
