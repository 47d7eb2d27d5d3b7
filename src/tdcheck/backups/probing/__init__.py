"""Holds a learner to its method on probes, by the weights alone: any code will do."""
