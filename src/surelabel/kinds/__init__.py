"""What a label can be: how it is read and written, when two differ, and how a checker is asked."""
