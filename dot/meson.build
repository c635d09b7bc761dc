configure_file(
  input: 'src/TracePage.h.in',
  output: 'TracePage.h',
  configuration: {'PAGE': fs.read('src/TracePage.html')},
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
layer = {
  'headers': include_directories('include'),
  'own_headers': include_directories('.', 'src'),
  'uses': ['representations'],
  'options': lightly,
}
