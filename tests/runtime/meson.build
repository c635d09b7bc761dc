test_sources += files('ExecutableTest.cpp', 'FusionTest.cpp')
