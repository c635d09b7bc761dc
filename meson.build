project(
  'nomnigraph',
  'cpp',
  version: '1.0.0',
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
  # The first is for libstdc++ 12, whose stable_sort calls a function that it has deprecated.
  add_project_arguments('-Wno-deprecated-declarations', '-fpch-instantiate-templates', language: 'cpp')
endif

fmt = dependency('fmt', include_type: 'system')
threads = dependency('threads')
precompiled = {'cpp_pch': meson.project_source_root() / 'pch/Standard.h'}

# Each folder is one library. It sees the headers of the layers that it uses, and no others:
# `include` is public, `internal` is for the layers above, and `src` is its own.
layers = {}
archives = []
layer_folders = ['nomnigraph', 'algorithms', 'representations', 'converters', 'dot', 'kernels', 'transforms', 'runtime', 'cli']
public_headers = []
foreach folder : layer_folders
  subdir(folder)
  public_headers += include_directories(folder / 'include')
endforeach

# What a user's program needs: the public headers alone.
nomnigraph_dep = declare_dependency(include_directories: public_headers, link_with: archives)
meson.override_dependency('nomnigraph', nomnigraph_dep)
meson.override_find_program('nom', nom)
if meson.is_subproject()
  subdir_done()
endif

subdir('packaging')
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
