"""`readFile` and `writeFile`. They fetch and store files in `storage/`, and convert them with `formats/`."""
