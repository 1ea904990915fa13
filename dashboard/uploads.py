"""Limits the upload size. Django reads the whole upload before a view can authenticate or reject it."""

from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadhandler import TemporaryFileUploadHandler

MAX_UPLOAD_MB = 200  # an import runs within the request
FORM_OVERHEAD_BYTES = 10_000


class BoundedUploadHandler(TemporaryFileUploadHandler):
    def handle_raw_input(
        self, input_data: Any, META: Any, content_length: int, *args: Any, **kwargs: Any
    ) -> None:
        if content_length > MAX_UPLOAD_MB * 1_000_000 + FORM_OVERHEAD_BYTES:
            raise RequestDataTooBig(f"An upload is at most {MAX_UPLOAD_MB} MB.")
