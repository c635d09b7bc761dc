test_sources += files('DenseTest.cpp', 'ExecutableTest.cpp', 'FusionTest.cpp')
