sources = files(
  'src/Callbacks.cpp',
  'src/Files.cpp',
  'src/Interrupts.cpp',
  'src/PlainText.cpp',
  'src/Refs.cpp',
  'src/Subprocess.cpp',
  'src/Text.cpp',
  'src/Topology.cpp',
)
layer = {
  'headers': include_directories('include', 'internal'),
  'own_headers': include_directories('src'),
  'uses': [],
}
