"""PostgreSQL, through asyncpg.

Every value travels as text and is cast by the server, so any type can be written, an extension's too.
"""

from headrace.steps.sql.postgresql.driver import Driver

__all__ = ["Driver"]
