"""The legal entities that file, and which of them is whose parent on each day."""
