"""The steps `http` and `readHttp`."""
