"""Four eyes: whatever one person proposes, another decides. The apps above say what each kind of proposal does."""
