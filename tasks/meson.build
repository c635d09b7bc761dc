sources = files(
  'src/Bench.cpp',
  'src/Check.cpp',
  'src/Draw.cpp',
  'src/Edit.cpp',
  'src/Explanations.cpp',
  'src/Grad.cpp',
  'src/Half.cpp',
  'src/Json.cpp',
  'src/Optimize.cpp',
  'src/Partition.cpp',
  'src/Reports.cpp',
  'src/Script.cpp',
  'src/Times.cpp',
  'src/Watch.cpp',
)
layer = {
  'headers': include_directories('internal'),
  'own_headers': include_directories('src'),
  'uses': ['runtime', 'dot'],
  'libraries': [dependency('nlohmann_json', include_type: 'system')],
  'options': lightly,
}
