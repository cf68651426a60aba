"""Where files lie: volumes, S3 and SFTP. A driver is imported when a path first needs it."""
