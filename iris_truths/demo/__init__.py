"""An invented person's year, to show what distillation does."""
