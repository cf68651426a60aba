"""How the pods of a queue find and call each other."""
