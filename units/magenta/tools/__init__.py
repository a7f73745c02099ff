"""The tools that belong to no feature. Every `@tool` in a module here joins the catalogue."""
