"""What each kind of step does. `base` has the interface, and `registry` finds a kind's code."""
