# What `meson install` leaves: headers, one shared library, and the files by which others find them.

# Programs keep compiling against later releases, but must be linked anew for each minor one.
version_parts = meson.project_version().split('.')
shared_library(
  'nomnigraph',
  link_whole: archives,
  dependencies: [fmt, highway, threads, zip],
  version: meson.project_version(),
  soversion: '.'.join([version_parts[0], version_parts[1]]),
  install: true,
)

foreach folder : public_folders
  install_subdir('..' / folder / 'nomnigraph', install_dir: get_option('includedir'))
endforeach
install_data('../LICENSE', '../CHANGELOG.md', '../README.md', install_dir: get_option('datadir') / 'doc/nomnigraph')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/nomnigraph')

import('pkgconfig').generate(
  name: 'nomnigraph',
  description: 'Graph rewriting, autodiff and fused kernels for neural networks (C++20)',
  # Outside the system's own folders, the loader has to be told where the library is.
  libraries: ['-L${libdir}', '-lnomnigraph', '-pthread'] + (get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']),
  install_dir: get_option('libdir') / 'pkgconfig',
)

foreach name : ['nomnigraphConfig.cmake', 'nomnigraphConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
    },
    install_dir: get_option('libdir') / 'cmake/nomnigraph',
  )
endforeach
