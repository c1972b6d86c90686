"""A model joined to its table: names and labels outside, arrays and codes inside."""
