"""The catalog: who owns each dataset, column and job, and what it means."""
