"""What several processes share through Redis. All of it can be rebuilt; the SQL state cannot."""
