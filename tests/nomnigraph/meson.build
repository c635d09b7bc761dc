test_sources += files('FilesTest.cpp', 'GraphTest.cpp')
