"""Grades a class: from a platform's download to marks, feedback pages and gradebook files."""
