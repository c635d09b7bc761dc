test_sources = files('DataFilesTest.cpp', 'OnnxTest.cpp', 'ShippedModelsTest.cpp')
