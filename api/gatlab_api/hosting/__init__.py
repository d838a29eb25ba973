"""Running the API as a server, or for the commands of one machine."""
