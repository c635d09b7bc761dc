doctest = dependency('doctest', include_type: 'system')
rapidcheck = cpp.find_library('rapidcheck', has_headers: ['rapidcheck.h'])
test_dependencies = [doctest, rapidcheck, boost, fmt, highway, threads, demo_models, layers['cli']]
test_headers = include_directories('.')
test_arguments = '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'

# Each folder mirrors a layer and lists its files in `test_sources`. They are compiled in batches,
# so the private names within one folder must differ.
test_parts = []
foreach folder : [
  'support',
  'nomnigraph',
  'algorithms',
  'representations',
  'converters',
  'dot',
  'converters/torchscript',
  'kernels',
  'transforms',
  'runtime',
  'cli',
  'manual',
  'release',
  'cuda',
]
  subdir(folder)
  test_parts += static_library(
    'tests_of_' + folder.underscorify(),
    test_sources,
    include_directories: test_headers,
    dependencies: test_dependencies,
    cpp_args: test_arguments,
    # The libraries are what has to be fast; this way the tests compile in half the time.
    override_options: ['optimization=0'] + batches,
  )
endforeach
subdir('threads')

tests = executable(
  'nom_tests',
  link_whole: test_parts,
  dependencies: test_dependencies,
  link_depends: [nom, operators_page, stand_in, faults] + examples,
)
test('unit', tests, timeout: 600)
