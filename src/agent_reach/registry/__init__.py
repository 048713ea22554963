"""Where definitions come from: files, functions and sources, checked and gathered into a catalogue."""
