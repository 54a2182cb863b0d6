"""What every app uses: errors, the database, pending work, web plumbing and S3."""
