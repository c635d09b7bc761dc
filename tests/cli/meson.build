test_sources += files('CommandsTest.cpp', 'GradTest.cpp', 'TutorialTest.cpp')
