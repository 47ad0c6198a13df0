"""How the author of a request is written.

An *author* is `ID+CREDENTIAL`: the `SignIn` that a request's cookies belong to, and a name for its other credentials,
either of which may be missing. Its *sign-in* is the same, less an id that the site could not tell from any other
visitor's. Entries belong to an author, and personal copies to a sign-in.
"""


def author_of(sign_in_id: str, credential: str) -> str:
    return f"{sign_in_id}+{credential}" if credential else sign_in_id


def id_in(author: str) -> str:
    return author.partition("+")[0]


def credential_in(author: str) -> str:
    return author.partition("+")[2]
