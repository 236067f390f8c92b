"""Columns to matrices: numbers, categories, dates, text, images and encoders."""
