# Only what runs on several threads is compiled again, for ThreadSanitizer. The linker takes these
# objects before those of the libraries.
if get_option('b_sanitize') == 'none'
  executable(
    'threads_test',
    'Main.cpp',
    threaded_sources,
    include_directories: include_directories('../../kernels/src'),
    dependencies: [fmt, threads, demo_models, layers['runtime']],
    cpp_args: '-fsanitize=thread',
    link_args: ['-fsanitize=thread', '-Wl,--allow-multiple-definition'],
    override_options: ['optimization=1'],
    build_by_default: false,
  )
endif
