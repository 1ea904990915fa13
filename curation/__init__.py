"""What people and their assistants do to the store: add, edit, delete, restore, undo and erase."""
