"""Reading and writing: tables, trees, images, atomic files and the cache."""
