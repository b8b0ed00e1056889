"""The program's own code as a thing to fingerprint, to compile and to send to workers."""
