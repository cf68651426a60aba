"""Every kind of step, file format and database, each beside the plain Python for the same job."""
