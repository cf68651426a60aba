"""`readFile` and `writeFile`: a format turns a local file into messages and back, and a place moves files."""
