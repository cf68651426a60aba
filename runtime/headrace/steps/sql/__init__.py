"""`readSql`, `sql` and `writeSql`. What differs between databases is behind `session.Session`."""
