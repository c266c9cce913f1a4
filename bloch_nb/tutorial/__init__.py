"""The pieces of the MathWorks example that only Part I of the book uses."""
