test_sources = files('EditsTest.cpp', 'FilesTest.cpp', 'GraphTest.cpp')
