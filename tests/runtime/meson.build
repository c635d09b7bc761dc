test_sources = files(
  'ArrayTest.cpp',
  'DenseTest.cpp',
  'DerivativesTest.cpp',
  'DifferentialTest.cpp',
  'ExecutableTest.cpp',
  'FusionTest.cpp',
  'ProcessTest.cpp',
  'TracingTest.cpp',
  'TunedKernelsTest.cpp',
)

runtime_headers = '../../runtime/include/nomnigraph/Runtime'
test_sources += custom_target(
  'examples',
  input: files(
    '../../docs/arrays.md',
    runtime_headers / 'Array.h',
    runtime_headers / 'Recorder.h',
    runtime_headers / 'Tracing.h',
  ),
  output: 'ExamplesTest.cpp',
  command: [find_program('python3'), files('extract_examples.py'), '@OUTPUT@', '@INPUT@'],
)
