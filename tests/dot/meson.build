test_sources = files('ChangesTest.cpp', 'DotTest.cpp', 'PicturesTest.cpp', 'StructureTest.cpp')
