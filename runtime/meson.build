threaded_sources += files('src/Executable.cpp')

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
layer = {
  'headers': include_directories('include'),
  'own_headers': include_directories('src'),
  'uses': ['transforms', 'converters'],
}
