"""The command line: parsing and rendering, with a module for each command."""
