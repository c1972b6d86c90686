"""A labelled table in one piece or many, here or on a cluster. It only maps and merges."""
