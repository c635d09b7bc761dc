# The Python package: one extension module with the whole library in it, and the modules around that.
python = import('python').find_installation(get_option('interpreter'), pure: false, modules: ['nanobind'])
nanobind_root = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
nanobind_flags = declare_dependency(
  compile_args: [
    '-isystem' + nanobind_root / 'include',
    '-isystem' + nanobind_root / 'ext/robin_map/include',
    '-fno-strict-aliasing',
    # Types and exception handlers are not shared with other packages that use nanobind.
    '-DNB_DOMAIN=nomnigraph',
  ],
  dependencies: python.dependency(include_type: 'system'),
)
nanobind = static_library(
  'nanobind',
  configure_file(input: 'nanobind.cpp.in', output: 'nanobind.cpp', configuration: {'ROOT': nanobind_root}),
  dependencies: nanobind_flags,
  cpp_args: ['-w', '-DNDEBUG'],
  gnu_symbol_visibility: 'hidden',
)

python.extension_module(
  '_core',
  files(
    'src/Algorithms.cpp',
    'src/Arrays.cpp',
    'src/Building.cpp',
    'src/Extensions.cpp',
    'src/Host.cpp',
    'src/Module.cpp',
    'src/Operators.cpp',
    'src/Resident.cpp',
    'src/Tasks.cpp',
    'src/Views.cpp',
  ),
  dependencies: [nanobind_flags, fmt, version, layers['cli']],
  link_with: nanobind,
  # No name of the library can then meet one of PyTorch's or ONNX Runtime's.
  link_args: ['-Wl,--exclude-libs,ALL'],
  override_options: batches + lightly,
  subdir: 'nomnigraph',
  install: true,
)
install_subdir('nomnigraph', install_dir: python.get_install_dir(), exclude_directories: ['__pycache__'], install_tag: 'python-runtime')
