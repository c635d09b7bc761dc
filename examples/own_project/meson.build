project('rewrite', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])
executable('rewrite', 'main.cpp', dependencies: dependency('nomnigraph'))
