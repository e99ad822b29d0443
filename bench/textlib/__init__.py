"""Support for the text search benchmark."""
