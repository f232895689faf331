"""The resource manager. It knows CP only through the control protocol."""
