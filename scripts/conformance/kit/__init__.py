"""The kit of operators, which measures what built-in targets say of them.

seeds -> cases -> survey, which asks for answers -> learn -> target_file
"""
