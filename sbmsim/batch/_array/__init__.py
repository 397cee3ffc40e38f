"""Trials as whole-array operations: the GPU path. The same code runs on NumPy, for testing.

A batch of trials is one block-diagonal problem, in which item i of trial t is node t × n + i.
Nothing adds floats atomically, so a seed repeats.
"""
