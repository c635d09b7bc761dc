highway = dependency('libhwy', include_type: 'system')
openblas = dependency('openblas', include_type: 'system')

sources = files(
  'src/BufferPool.cpp',
  'src/Evaluator.cpp',
  'src/Feeds.cpp',
  'src/Kernel.cpp',
  'src/Planner.cpp',
  'src/Products.cpp',
  'src/Run.cpp',
  'src/Strides.cpp',
  'src/ThreadPool.cpp',
  'src/cpu/CpuBackend.cpp',
  'src/cpu/Elementwise.cpp',
  'src/cpu/Interpreter.cpp',
  'src/plain/Convolutions.cpp',
  'src/plain/Dropout.cpp',
  'src/plain/Gathers.cpp',
  'src/plain/MatMul.cpp',
  'src/plain/Movement.cpp',
  'src/plain/Pad.cpp',
  'src/plain/Pointwise.cpp',
  'src/plain/Pools.cpp',
  'src/plain/Reductions.cpp',
  'src/plain/Resize.cpp',
  'src/plain/Scans.cpp',
  'src/plain/Scatters.cpp',
  'src/plain/Sequences.cpp',
  'src/plain/Shapes.cpp',
  'src/program/Bind.cpp',
  'src/program/Program.cpp',
  'src/program/ScalarLoops.cpp',
  'src/program/ScalarOps.cpp',
)
headers = include_directories('include', 'internal')
uses = [layers['representations']]

# GCC interleaves the independent vectors of a loop only when it schedules before it allocates.
simd = static_library(
  'nom_simd',
  'src/cpu/SimdLoops.cpp',
  include_directories: [headers, include_directories('src')],
  dependencies: [layers['representations'].partial_dependency(includes: true), highway],
  cpp_args: cpp.get_id() == 'gcc' ? ['-fschedule-insns', '-fsched-pressure'] : [],
)
subdir('src/cuda')
archive = static_library(
  'nom_kernels',
  sources,
  include_directories: [headers, include_directories('src')],
  dependencies: [fmt, uses, highway, openblas, threads, dl],
  link_whole: [simd, cuda],
)
archives += archive
layers += {
  'kernels': declare_dependency(include_directories: headers, link_with: archive, dependencies: uses),
}
