"""Opens a user's frame, relation or files, and reads only the columns that are needed."""
