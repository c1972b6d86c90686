"""What every other package uses: messages, errors, threads, progress and saving."""
