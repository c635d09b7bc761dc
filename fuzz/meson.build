# libFuzzer targets for the readers; `./dev fuzz` builds and runs them. Any other build only
# compiles them, so that they keep up with the library.
targets = {'onnx': 'Onnx.cpp', 'ir': 'Ir.cpp', 'rules': 'Rules.cpp', 'npy': 'Npy.cpp'}
private_headers = include_directories('../converters/src', '../transforms/src')
fuzzed = [fmt, layers['converters'], layers['transforms'].partial_dependency(includes: true)]

if not get_option('fuzzers')
  sources = ['Seeds.cpp']
  foreach name, source : targets
    sources += source
  endforeach
  static_library(
    'fuzz_targets',
    sources,
    include_directories: private_headers,
    dependencies: fuzzed,
    override_options: ['optimization=0'],
  )
  subdir_done()
endif

# The rest of that layer needs the kernels, which take most of a sanitized build's time.
rule_sources = files(
  '../transforms/src/autodiff/Helpers.cpp',
  '../transforms/src/autodiff/Kit.cpp',
  '../transforms/src/autodiff/Sequences.cpp',
  '../transforms/src/autodiff/Windows.cpp',
  '../transforms/src/script/Emitter.cpp',
  '../transforms/src/script/SumToSize.cpp',
)
foreach source : transforms_sources
  if fs.name(fs.parent(source)) in ['language', 'matching'] and fs.name(source) != 'Explain.cpp'
    rule_sources += source
  endif
endforeach

foreach name, source : targets
  executable(
    'fuzz_' + name,
    source,
    name == 'rules' ? rule_sources : [],
    include_directories: private_headers,
    dependencies: fuzzed,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
executable('seeds', 'Seeds.cpp', dependencies: fuzzed)
