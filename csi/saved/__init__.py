"""Reading and managing what is saved."""
