test_sources += files('DotTest.cpp', 'PicturesTest.cpp')
