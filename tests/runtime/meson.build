test_sources += files('ExecutableTest.cpp')
