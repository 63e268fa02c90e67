"""Many registrations from one list."""
