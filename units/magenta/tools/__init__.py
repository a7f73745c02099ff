"""The tools. Every `@tool` in a module here joins the catalogue."""
