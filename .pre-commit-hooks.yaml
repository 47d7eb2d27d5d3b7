# Each hook checks the whole repository, because a change to one file can break a learner in
# another. The cache keeps that quick.
- id: tdcheck
  name: tdcheck
  description: Check reinforcement-learning code against the textbook's rules.
  entry: tdcheck check .
  language: python
  pass_filenames: false
  always_run: true
- id: tdcheck-system
  name: tdcheck
  description: The same, with the tdcheck and the packages of the active environment.
  entry: tdcheck check .
  language: system
  pass_filenames: false
  always_run: true
