"""What a user may do. Each role includes those before it."""

from enum import StrEnum


class UserRole(StrEnum):
    READER = "reader"
    PHYSICIST = "physicist"
    ADMINISTRATOR = "administrator"

    def includes(self, other: str) -> bool:
        order = list(UserRole)
        return order.index(self) >= order.index(UserRole(other))
