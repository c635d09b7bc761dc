sources = files(
  'src/Executable.cpp',
  'src/eager/Addc.cpp',
  'src/eager/Array.cpp',
  'src/eager/Compute.cpp',
  'src/eager/Derivatives.cpp',
  'src/eager/Jit.cpp',
  'src/eager/Operations.cpp',
  'src/eager/Promotion.cpp',
  'src/eager/Recorder.cpp',
  'src/eager/Stack.cpp',
  'src/eager/Tape.cpp',
  'src/eager/Tracer.cpp',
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
