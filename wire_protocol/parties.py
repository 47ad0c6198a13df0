"""Whose an exchange is, on a device that several people use.

A party is a person and one of their sign-ins, written `PERSON:SIGN-IN` in names that only the device can read. The
first person's name is empty, and a request with no sign-in has no colon, so a lone user's public reads have no party.
"""


def party_of(person: str, sign_in: str) -> str:
    return f"{person}:{sign_in}" if sign_in else person


def person_in(party: str) -> str:
    return party.partition(":")[0]


def sign_in_in(party: str) -> str:
    return party.partition(":")[2]
