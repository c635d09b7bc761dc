operators_page = executable('operators_page', 'OperatorsPage.cpp', dependencies: [fmt, layers['transforms']])
