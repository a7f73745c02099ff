"""The sandbox tools that every Letta agent gets. They are read as text, like a user's own."""
