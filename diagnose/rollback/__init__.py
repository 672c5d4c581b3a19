"""The only effect: a rollback that policy allows and a person approves."""
