test_sources += files('CommandsTest.cpp', 'TutorialTest.cpp')
