"""What each command does, from a file to an answer. Nothing here parses options or prints."""
