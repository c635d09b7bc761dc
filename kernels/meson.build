highway = dependency('libhwy', include_type: 'system')

sources = files(
  'src/Arena.cpp',
  'src/BufferPool.cpp',
  'src/Copies.cpp',
  'src/Evaluator.cpp',
  'src/Feeds.cpp',
  'src/Forks.cpp',
  'src/Kernel.cpp',
  'src/Attention.cpp',
  'src/Placement.cpp',
  'src/Planner.cpp',
  'src/Processors.cpp',
  'src/Products.cpp',
  'src/Run.cpp',
  'src/Stacks.cpp',
  'src/Strides.cpp',
  'src/ThreadPool.cpp',
  'src/cpu/CpuBackend.cpp',
  'src/cpu/Elementwise.cpp',
  'src/cpu/Group.cpp',
  'src/cpu/Interpreter.cpp',
  'src/cpu/Tiling.cpp',
  'src/dense/Convolutions.cpp',
  'src/dense/Grid.cpp',
  'src/dense/Image.cpp',
  'src/dense/Loops.cpp',
  'src/dense/MatMul.cpp',
  'src/dense/Multiply.cpp',
  'src/dense/Nibbles.cpp',
  'src/dense/Operators.cpp',
  'src/dense/Pools.cpp',
  'src/dense/Winograd.cpp',
  'src/plain/BlockFormats.cpp',
  'src/plain/Convolutions.cpp',
  'src/plain/Fourier.cpp',
  'src/plain/Gathers.cpp',
  'src/plain/MatMul.cpp',
  'src/plain/Movement.cpp',
  'src/plain/Packing.cpp',
  'src/plain/Pad.cpp',
  'src/plain/Pointwise.cpp',
  'src/plain/Pools.cpp',
  'src/plain/Random.cpp',
  'src/plain/Reductions.cpp',
  'src/plain/Resize.cpp',
  'src/plain/Scans.cpp',
  'src/plain/Scatters.cpp',
  'src/plain/Searches.cpp',
  'src/plain/Sequences.cpp',
  'src/plain/Shapes.cpp',
  'src/program/Bind.cpp',
  'src/program/Program.cpp',
  'src/program/RowPlan.cpp',
  'src/program/ScalarLoops.cpp',
  'src/program/ScalarOps.cpp',
)
if has_native_code
  sources += files(
    'src/native/Assembler.cpp',
    'src/native/Native.cpp',
    'src/native/Registers.cpp',
    'src/native/Steps.cpp',
    'src/native/Sweeps.cpp',
  )
else
  sources += files('src/native/NoNative.cpp')
endif
# For the test under ThreadSanitizer: all that shares state between threads.
threaded_sources = files(
  'src/Arena.cpp',
  'src/BufferPool.cpp',
  'src/Forks.cpp',
  'src/Kernel.cpp',
  'src/Run.cpp',
  'src/ThreadPool.cpp',
  'src/cpu/Group.cpp',
  'src/cpu/Interpreter.cpp',
  'src/cpu/Tiling.cpp',
  'src/dense/Convolutions.cpp',
  'src/dense/MatMul.cpp',
  'src/dense/Multiply.cpp',
  'src/dense/Winograd.cpp',
)
headers = include_directories('include', 'internal')

# GCC interleaves the independent vectors of a loop only when it schedules before it allocates.
simd = static_library(
  'nom_simd',
  'src/cpu/SimdLoops.cpp',
  include_directories: [headers, include_directories('src')],
  dependencies: [layers['representations'].partial_dependency(includes: true), highway],
  cpp_args: cpp.get_id() == 'gcc' ? ['-fschedule-insns', '-fsched-pressure'] : [],
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
)
# Plain loops that the compiler turns into vectors, which GCC does at -O3 alone.
vectorized = static_library(
  'nom_vectorized',
  files('src/dense/Attend.cpp', 'src/dense/IntegerLoops.cpp', 'src/dense/Integers.cpp', 'src/dense/Recurrence.cpp'),
  include_directories: [headers, include_directories('src')],
  dependencies: [layers['representations'].partial_dependency(includes: true)],
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
)
subdir('src/cuda')
layer = {
  'headers': headers,
  'own_headers': include_directories('src'),
  'uses': ['representations'],
  'libraries': [highway, threads, dl],
  'parts': [simd, vectorized, cuda],
}
