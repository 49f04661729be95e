# Defines the program, from poolfix_dependency.
