"""Compares two versions of an application: is the candidate worse than the baseline?"""
