"""MySQL and MariaDB, through asyncmy."""

from headrace.steps.sql.mysql.driver import Driver

__all__ = ["Driver"]
