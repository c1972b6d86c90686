"""From files to typed tables, and from tables to files."""
