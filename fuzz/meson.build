# libFuzzer targets for the readers; `./dev fuzz` builds and runs them. Any other build only
# compiles them, so that they keep up with the library.
targets = {'onnx': 'Onnx.cpp', 'ir': 'Ir.cpp', 'rules': 'Rules.cpp', 'npy': 'Npy.cpp', 'npz': 'Npz.cpp'}
private_headers = include_directories('../converters/src', '../rewriting/src')
readers = [fmt, layers['converters']]
transforms_headers = layers['transforms'].partial_dependency(includes: true)

if not get_option('fuzzers')
  sources = ['Seeds.cpp']
  foreach name, source : targets
    sources += source
  endforeach
  static_library(
    'fuzz_targets',
    sources,
    include_directories: private_headers,
    dependencies: [readers, transforms_headers],
    override_options: ['optimization=0'],
  )
  subdir_done()
endif

# Only the rules need the kernels and transforms, which take most of a sanitized build's time.
foreach name, source : targets
  executable(
    'fuzz_' + name,
    source,
    include_directories: private_headers,
    dependencies: [readers, name == 'rules' ? layers['transforms'] : transforms_headers],
    link_args: '-fsanitize=fuzzer',
  )
endforeach
executable('seeds', 'Seeds.cpp', dependencies: [readers, transforms_headers])
