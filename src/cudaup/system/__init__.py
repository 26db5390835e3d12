"""What cudaup asks of the operating system: files, folders, locks, threads and processes."""
