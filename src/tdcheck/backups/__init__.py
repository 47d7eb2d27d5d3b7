"""Traces, planning, bandits and linear features, judged from the backups that the code makes."""
