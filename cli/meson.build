cli11 = dependency('CLI11', include_type: 'system')
version = declare_dependency(compile_args: '-DNOM_VERSION="@0@"'.format(meson.project_version()))

sources = files(
  'src/Arguments.cpp',
  'src/Console.cpp',
  'src/Inputs.cpp',
  'src/Main.cpp',
  'src/Process.cpp',
  'src/Progress.cpp',
  'src/WatchFlags.cpp',
  'src/commands/Bench.cpp',
  'src/commands/Check.cpp',
  'src/commands/Dot.cpp',
  'src/commands/Grad.cpp',
  'src/commands/Info.cpp',
  'src/commands/Opt.cpp',
  'src/commands/Run.cpp',
  'src/commands/Compare.cpp',
  'src/commands/Edit.cpp',
  'src/commands/Partition.cpp',
  'src/commands/Reduce.cpp',
)
headers = include_directories('include')
uses = [layers['tasks']]

archive = static_library(
  'nom_cli',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses, cli11, version, threads],
  override_options: batches + lightly,
)
archives += archive
layers += {'cli': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses)}

nom = executable('nom', 'main.cpp', dependencies: layers['cli'], install: not meson.is_subproject() and not get_option('python'))
