workers: 1
# Overrides, by flow name.
parameters:
  remind: {team: support}
