"""Each module can `describe` one interface as JSON, and list the `breaks` between two descriptions."""

from tests.releases.interfaces import addresses, client, commands, openapi

INTERFACES = {"addresses": addresses, "client": client, "commands": commands, "openapi": openapi}
