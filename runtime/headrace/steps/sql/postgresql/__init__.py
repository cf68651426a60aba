"""PostgreSQL, through libpq and psycopg's bindings to it.

Every value travels as text, so any type can be read and written, an extension's too.
"""

from headrace.steps.sql.postgresql.driver import Driver

__all__ = ["Driver"]
