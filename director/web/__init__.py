"""A third way in, for a person at a browser. It shows what the other folders decide, and holds no rule."""
