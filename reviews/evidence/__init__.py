"""Evidence packs: a filing and all that it rests on, for checking offline."""
