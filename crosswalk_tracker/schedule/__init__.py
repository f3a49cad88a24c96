"""The schedule table: what runs where and when, and what that yields."""
