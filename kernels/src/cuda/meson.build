scalar_math = fs.read('../program/ScalarMath.h').replace(
  '#include "nomnigraph/Internal/ScalarOps.inc"',
  fs.read('../../internal/nomnigraph/Internal/ScalarOps.inc'),
)
configure_file(
  input: 'CudaTexts.h.in',
  output: 'CudaTexts.h',
  configuration: {
    'SCALAR_MATH': scalar_math + fs.read('Halves.cuh'),
    'PRELUDE': fs.read('Prelude.cuh'),
    'OPERATORS': fs.read('../AttentionSizes.h') + fs.read('OperatorArguments.h') + fs.read('Operators.cuh'),
  },
)

# Only the toolkit's headers are needed here. Its libraries are opened at run time.
cuda_roots = [get_option('toolkit_dir')]
if cuda_roots == ['']
  nvcc = find_program('nvcc', required: false)
  cuda_roots = nvcc.found() ? [fs.parent(fs.parent(nvcc.full_path()))] : []
  cuda_roots += ['/usr/local/cuda', '/opt/cuda']
endif
cuda_root = ''
foreach root : get_option('cuda').disabled() ? [] : cuda_roots
  is_whole = cuda_root == ''
  foreach header : ['cuda.h', 'nvrtc.h', 'cublas_v2.h']
    is_whole = is_whole and fs.is_file(root / 'include' / header)
  endforeach
  cuda_root = is_whole ? root : cuda_root
endforeach
has_cuda = get_option('cuda').require(
  cuda_root != '',
  error_message: 'no CUDA Toolkit in ' + ', '.join(cuda_roots) + '; name its folder with -Dtoolkit_dir',
).allowed()
summary('CUDA Toolkit', has_cuda ? cuda_root : 'none')

cuda_sources = files('DiskCache.cpp', 'Launch.cpp', 'Library.cpp', 'Source.cpp')
cuda_headers = []
if has_cuda
  cuda_sources += files(
    'Blas.cpp',
    'Compiler.cpp',
    'CudaBackend.cpp',
    'Device.cpp',
    'Groups.cpp',
    'Images.cpp',
    'Indexing.cpp',
    'Memory.cpp',
    'Movement.cpp',
    'Multiplying.cpp',
    'Reductions.cpp',
    'Session.cpp',
  )
  # /usr/include must keep its place in the search order.
  if cuda_root != '/usr'
    cuda_headers = declare_dependency(compile_args: '-isystem' + cuda_root / 'include')
  endif
else
  cuda_sources += files('NoToolkit.cpp')
endif
dl = cpp.find_library('dl', required: false)
cuda = static_library(
  'nom_cuda',
  cuda_sources,
  include_directories: [headers, include_directories('..')],
  dependencies: [fmt, layers['representations'].partial_dependency(includes: true), cuda_headers, dl],
  # One batch: Meson 1.0 miscounts the objects of a part whose last batch is full.
  override_options: (batches == [] ? [] : ['unity=on', 'unity_size=100']) + lightly,
)
