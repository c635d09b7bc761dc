test_sources = files('AlgorithmsTest.cpp', 'BoostTest.cpp', 'Graphs.cpp', 'MatcherTest.cpp')

# Unlike the other tests, this one is optimised: it spends its time in the headers' templates.
test_parts += static_library(
  'scale_test',
  'ScaleTest.cpp',
  include_directories: test_headers,
  dependencies: [doctest, threads, layers['algorithms']],
  cpp_args: test_arguments,
)
