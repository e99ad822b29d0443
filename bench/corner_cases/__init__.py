"""The corner cases, a module for each area. Each has a function survey(s: Survey)."""
