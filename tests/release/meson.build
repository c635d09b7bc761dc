test_sources = files('StoredFilesTest.cpp')

# The C++ of release 1.0.0's manual is taken from the history. The programs under examples/ that it
# had are unchanged.
release = 'a038cc8'
git = find_program('git', required: false)
show = ['-C', meson.project_source_root(), 'show']
release_pages = []
release_sources = []
if git.found() and run_command(git, show, '-s', release, check: false).returncode() == 0
  foreach path : [
    'docs/arrays.md',
    'runtime/include/nomnigraph/Runtime/Array.h',
    'runtime/include/nomnigraph/Runtime/Recorder.h',
    'runtime/include/nomnigraph/Runtime/Tracing.h',
    'tests/manual/SnippetsTest.cpp',
  ]
    copy = custom_target(output: 'old_' + fs.name(path), command: [git, show, release + ':' + path], capture: true)
    if path.endswith('.cpp')
      release_sources += copy
    else
      release_pages += copy
    endif
  endforeach
  release_sources += custom_target(
    input: release_pages,
    output: 'old_ExamplesTest.cpp',
    command: [find_program('python3'), files('../runtime/extract_examples.py'), '@OUTPUT@', '@INPUT@'],
  )
  test_parts += static_library(
    'tests_of_old_manual',
    release_sources,
    include_directories: test_headers,
    dependencies: test_dependencies,
    cpp_args: test_arguments,
    override_options: ['optimization=0'],
  )
endif
