"""The kit of operators, which measures what a runtime or a device makes of each one.

seeds -> cases -> survey, which asks for answers -> learn
"""
