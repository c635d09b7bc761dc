doctest = dependency('doctest', include_type: 'system')
rapidcheck = cpp.find_library('rapidcheck', has_headers: ['rapidcheck.h'])

# Each folder mirrors a layer, and adds its files to `test_sources`.
test_sources = []
test_dependencies = [doctest, rapidcheck, fmt, highway, openblas, threads, demo_models, layers['cli']]
subdir('support')
subdir('nomnigraph')
subdir('algorithms')
subdir('representations')
subdir('converters')
subdir('dot')
subdir('converters/torchscript')
subdir('kernels')
subdir('transforms')
subdir('runtime')
subdir('cli')
subdir('manual')
subdir('cuda')
subdir('threads')

tests = executable(
  'nom_tests',
  test_sources,
  dependencies: test_dependencies,
  cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  link_depends: [nom, operators_page, stand_in, faults] + examples,
  # The libraries are what has to be fast; this way the tests compile in half the time.
  override_options: ['optimization=0'],
  kwargs: precompiled,
)
test('unit', tests, timeout: 600)
