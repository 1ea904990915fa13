class InvalidRequestError(Exception):
    """The request is invalid. The message is shown to the caller."""


class NotFoundError(InvalidRequestError):
    """The row does not exist, or was erased during the request."""


class InvalidStateError(InvalidRequestError):
    """The row's status forbids the change, as for a resolved conflict or a retired truth."""


class OwnerMismatchError(InvalidRequestError):
    """An imported file names a different owner than the one it would be imported into."""

    def __init__(self, file_owner: str, target_owner: str) -> None:
        super().__init__(f"the file belongs to {file_owner!r}, but the target owner is {target_owner!r}.")
        self.file_owner, self.target_owner = file_owner, target_owner
