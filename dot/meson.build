sources = files(
  'src/DotWriter.cpp',
  'src/FlowPicture.cpp',
  'src/Graphviz.cpp',
  'src/Labels.cpp',
  'src/Pictures.cpp',
  'src/Selection.cpp',
)
headers = include_directories('include')
uses = [layers['representations']]

archive = static_library(
  'nom_dot',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
)
archives += archive
layers += {
  'dot': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
