"""Files and data frames in, a typed table and encoded arrays out."""
