configure_file(
  input: 'src/TracePage.h.in',
  output: 'TracePage.h',
  configuration: {'PAGE': import('fs').read('src/TracePage.html')},
)

sources = files(
  'src/Capture.cpp',
  'src/Diff.cpp',
  'src/DotWriter.cpp',
  'src/FlowPicture.cpp',
  'src/Folding.cpp',
  'src/Graphviz.cpp',
  'src/Labels.cpp',
  'src/Look.cpp',
  'src/Paint.cpp',
  'src/Pairing.cpp',
  'src/Pictures.cpp',
  'src/Scene.cpp',
  'src/Trace.cpp',
)
headers = include_directories('include')
uses = [layers['representations']]

archive = static_library(
  'nom_dot',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses],
  kwargs: precompiled,
)
archives += archive
layers += {
  'dot': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
