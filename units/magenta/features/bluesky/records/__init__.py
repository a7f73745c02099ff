"""Public records other than posts: concepts, memories, thoughts, acknowledgements and blog entries."""
