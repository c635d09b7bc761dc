sources = files(
  'src/Executable.cpp',
)
threaded_sources += files('src/Executable.cpp')
headers = include_directories('include')
uses = [layers['transforms'], layers['converters']]

archive = static_library(
  'nom_runtime',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
  kwargs: precompiled,
)
archives += archive
layers += {
  'runtime': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
