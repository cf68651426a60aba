"""Expressions (CEL), templates (Mustache) and the JSON that they work on."""
