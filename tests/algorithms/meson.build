test_sources += files('AlgorithmsTest.cpp', 'BoostTest.cpp', 'Graphs.cpp', 'MatcherTest.cpp')

# Unlike the other tests, this one is optimised: it spends its time in the headers' templates.
scale_test = static_library(
  'scale_test',
  'ScaleTest.cpp',
  include_directories: include_directories('..'),
  dependencies: [doctest, threads, layers['algorithms']],
  cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
)
test_dependencies += [boost, declare_dependency(link_whole: scale_test)]
