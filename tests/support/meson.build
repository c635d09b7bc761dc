test_sources = files('Main.cpp', 'Modules.cpp', 'RandomGroup.cpp', 'Scratch.cpp')
test_parts += static_library(
  'test_paths',
  'Paths.cpp',
  cpp_args: [
    '-DNOM_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DNOM_BUILD_DIR="@0@"'.format(meson.project_build_root()),
  ],
)
