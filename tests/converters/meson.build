test_sources += files('OnnxTest.cpp')
