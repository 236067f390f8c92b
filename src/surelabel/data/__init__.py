"""Users' files and tables, and the features made from them."""
