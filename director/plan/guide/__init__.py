"""A second reader: any Markdown file with shell fences, as people write them for other people."""
