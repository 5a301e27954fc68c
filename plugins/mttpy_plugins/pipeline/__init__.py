"""Services, artifacts and publishing."""
