"""One module for each command, and the parts that only some of them use."""
