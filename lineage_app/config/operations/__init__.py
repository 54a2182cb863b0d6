"""What whoever runs Tieout needs: probes, metrics, logs, and an honest answer under overload."""
