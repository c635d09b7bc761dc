test_sources = files('CommandsTest.cpp', 'DeployTest.cpp', 'GradTest.cpp', 'MishapsTest.cpp', 'PipelinesTest.cpp', 'TerminalTest.cpp')
faults = shared_module('faults', 'Faults.cpp', override_options: ['optimization=0'])
