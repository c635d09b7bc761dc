sources = files(
  'src/Callbacks.cpp',
  'src/Files.cpp',
  'src/Interrupts.cpp',
  'src/PlainText.cpp',
  'src/Refs.cpp',
  'src/Text.cpp',
  'src/Topology.cpp',
)
headers = include_directories('include', 'internal')
uses = []

archive = static_library(
  'nom_graph',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
)
archives += archive
layers += {
  'graph': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
