test_sources = files('DumpTest.cpp', 'Harness.cpp', 'HostSideTest.cpp')
if not has_cuda
  stand_in = []
  test_sources += files('NoToolkitTest.cpp')
  subdir_done()
endif

stand_in = shared_module(
  'stand_in',
  'stand_in/Blas.cpp',
  'stand_in/Driver.cpp',
  'stand_in/HostKernel.cpp',
  'stand_in/Machine.cpp',
  'stand_in/Nvrtc.cpp',
  dependencies: [
    cuda_headers,
    dl,
    cpp.find_library('nvrtc', dirs: [cuda_root / 'lib64', cuda_root / 'lib']),
  ],
  override_options: ['optimization=0'],
)
test_sources += files('ArraysTest.cpp', 'KernelsTest.cpp', 'OperatorsTest.cpp', 'OwnKernelsTest.cpp', 'StandInTest.cpp')
