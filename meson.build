project(
  'nomnigraph',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  cpp.get_supported_arguments(
    '-Wshadow',
    '-Wnon-virtual-dtor',
    # Designated initialisers leave members at their defaults on purpose.
    '-Wno-missing-field-initializers',
    # a * b + c rounds twice, as in the model, unless the code asks for a fused multiply-add.
    '-ffp-contract=off',
    '-fno-semantic-interposition',
  ),
  language: 'cpp',
)
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  # False alarms inside std::string (GCC bug 105329).
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif

if cpp.get_id() == 'clang'
  # For libstdc++ 12, whose stable_sort calls a function that it has deprecated.
  add_project_arguments('-Wno-deprecated-declarations',  language: 'cpp')
endif

# All that is missing is named at once, with Debian's packages.
missing = []
foreach name, package : {'fmt': 'libfmt-dev', 'libhwy': 'libhwy-dev', 'libzip': 'libzip-dev', 'CLI11': 'libcli11-dev', 'nlohmann_json': 'nlohmann-json3-dev'}
  missing += dependency(name, required: false, allow_fallback: true).found() ? [] : [package]
endforeach
missing += cpp.has_header('protozero/pbf_reader.hpp') ? [] : ['libprotozero-dev']
has_native_code = host_machine.cpu_family() == 'x86_64' and host_machine.system() != 'windows'
missing += not has_native_code or cpp.has_header('xbyak/xbyak.h') ? [] : ['libxbyak-dev']
if missing.length() > 0
  error('Libraries are missing. Install them, or your system\'s equivalents:\n  apt-get install pkgconf ' + ' '.join(missing))
endif

fmt = dependency('fmt', include_type: 'system')
threads = dependency('threads')
fs = import('fs')

# Most of a file's compile time goes into headers and templates that its neighbours need too, so
# files are compiled in batches. The private names within one library must therefore differ.
batches = get_option('batch') > 1 ? ['unity=on', 'unity_size=@0@'.format(get_option('batch'))] : []

# Code that mostly calls into the layers below runs as fast at -O1, and compiles in two thirds of the time.
lightly = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

# Each folder is one library, whose meson.build sets `sources` and `layer`. It sees the headers of the
# layers that it uses, and no others: `include` is public, `internal` is for the layers above, and
# the rest is its own.
layers = {}
archives = []
layer_folders = ['nomnigraph', 'algorithms', 'representations', 'converters', 'dot', 'kernels', 'rewriting', 'transforms', 'runtime', 'tasks']
public_folders = []
foreach folder : layer_folders
  subdir(folder)
  uses = []
  foreach name : layer['uses']
    uses += layers[name]
  endforeach
  archive = static_library(
    'nom_' + folder,
    sources,
    include_directories: [layer['headers'], layer['own_headers']],
    implicit_include_directories: false,
    dependencies: [fmt, uses, layer.get('libraries', [])],
    link_whole: layer.get('parts', []),
    override_options: batches + layer.get('options', []),
  )
  archives += archive
  layers += {folder: declare_dependency(include_directories: layer['headers'], link_with: archive, dependencies: uses)}
  public_folders += fs.is_dir(folder / 'include') ? [folder / 'include'] : []
endforeach

# The top layer builds its own library, as it also links the program.
subdir('cli')
public_folders += 'cli/include'

# What a user's program needs: the public headers alone.
nomnigraph_dep = declare_dependency(include_directories: include_directories(public_folders), link_with: archives)
meson.override_dependency('nomnigraph', nomnigraph_dep)
meson.override_find_program('nom', nom)
if meson.is_subproject()
  subdir_done()
endif

subdir(get_option('python') ? 'python' : 'packaging')
if get_option('examples') or get_option('tests')
  subdir('examples')
endif
if get_option('tests')
  subdir('tools')
  subdir('tests')
  subdir('benchmarks')
endif
if get_option('tests') or get_option('fuzzers')
  subdir('fuzz')
endif
