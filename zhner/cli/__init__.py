"""The command line: commands, help, validation and console output."""
