#!/usr/bin/env python3
"""A project of one application. PGHOST, PGUSER and the like name its database."""

import os

from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure(
    INSTALLED_APPS=["django.contrib.postgres", "shop"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": os.environ.get("PGDATABASE", "postgres"),
        }
    },
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
)

if __name__ == "__main__":
    execute_from_command_line()
