"""Every write that a person causes to a report or a filing."""
