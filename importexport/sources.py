"""Expands directories, ZIP archives and workbooks into the text files that they contain."""

import csv
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from importexport.records import ALIASES, normalize_name
from importexport.report import Report
from owners.errors import InvalidRequestError

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_WORKBOOK_BYTES = 100 * 1024**2  # its shared strings are loaded into memory
MAX_COMPRESSION_RATIO = 500
MAX_ARCHIVE_DEPTH = 3
MAX_SHEET_ROWS = 1_048_576
WORKBOOK_ERRORS = (KeyError, IndexError, OSError, SyntaxError, TypeError, ValueError)
SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".md", ".markdown", ".xlsx", ".zip"}
# A member with such a name marks an assistant's export, of which only conversations and memories are read.
MARKER = r"conversations(-\d+)?\.json|conversations__.*\.zip|[0-9a-f]{8}-[0-9a-f-]{27}\.jsonl"
ACCOUNTS = r"users\.json|light_metadata-\d+.*\.zip"
MEMORIES = r"memories(/[^/]+)?\.json|(conversations|memories)-\d+.*\.zip"
AUXILIARY = (
    r"(projects|design_chats|feedback)-\d{3}.*\.zip|(tool-results|subagents)/.*|[^/]*manifest[^/]*\.json"
    r"|(user|user_settings|message_feedback|model_comparisons|shared_conversations|login_history)\.json"
)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class InputFile(NamedTuple):
    name: str  # empty for the only file of an import
    stream: IO[bytes]
    is_member: bool  # of an archive, a directory or a workbook
    encoding: str = ""  # if known


def matches_path(path: str, *patterns: str) -> bool:
    return bool(re.search(rf"(?:^|/)(?:{'|'.join(patterns)})$", path, re.IGNORECASE))


def join_names(container: str, member: str) -> str:
    return f"{container}/{member}" if container else member


class FileWalker:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.unpacked_bytes = 0
        self.ratio_budget = 0  # bytes that the current top-level archive may still expand to

    def walk_inputs(self, files: Sequence[Path | IO[bytes]]) -> Iterator[InputFile]:
        names = [
            Path(str(getattr(file, "name", f"file {index}"))).name for index, file in enumerate(files, 1)
        ]
        for name, file in sorted(
            zip(names, files, strict=True), key=lambda pair: not matches_path(pair[0], ACCOUNTS)
        ):
            name = name if len(files) > 1 else ""
            if isinstance(file, Path) and file.is_dir():
                paths = (path for path in file.rglob("*") if path.is_file())
                members: dict[str, Opener] = {
                    path.relative_to(file).as_posix(): partial(io.FileIO, path) for path in paths
                }
                yield from self.walk_members(name, members, depth=0)
            elif matches_path(name, AUXILIARY):
                self.report.skipped_files["no conversations or memories"].append(name)
            else:
                with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
                    yield from self.walk_file(InputFile(name, stream, False), depth=0)

    def walk_members(self, container: str, members: dict[str, Opener], depth: int) -> Iterator[InputFile]:
        is_export = any(matches_path(path, MARKER) for path in members)
        for path in sorted(members, key=lambda path: (not matches_path(path, ACCOUNTS), path)):
            name = join_names(container, path)
            if matches_path(path, r"(\.[^./]|__MACOSX/|~\$).*"):
                self.report.skipped_files["hidden"].append(name)
            elif PurePosixPath(path).suffix.lower() not in SUFFIXES:
                self.report.skipped_files["unsupported file type"].append(name)
            elif matches_path(path, AUXILIARY) or (
                is_export and not matches_path(path, MARKER, ACCOUNTS, MEMORIES)
            ):
                self.report.skipped_files["no conversations or memories"].append(name)
            else:
                with members[path]() as stream:
                    yield from self.walk_file(InputFile(name, stream, True), depth)

    def walk_file(self, file: InputFile, depth: int) -> Iterator[InputFile]:
        file.stream.seek(0)
        if file.stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            yield file
            return
        if depth >= MAX_ARCHIVE_DEPTH:
            raise InvalidRequestError(f"{file.name}: archives nest deeper than the limit of {depth} levels.")
        with tempfile.TemporaryFile() if depth else nullcontext(file.stream) as stream:
            if depth:  # every backward seek in a compressed member would decompress it again
                file.stream.seek(0)
                shutil.copyfileobj(file.stream, stream)
            else:
                self.ratio_budget = MAX_COMPRESSION_RATIO * stream.seek(0, io.SEEK_END) + 1024**2
            with detect_corruption(file.name):
                archive = zipfile.ZipFile(stream)
            if "xl/workbook.xml" in archive.namelist():
                yield from self.walk_sheets(
                    file.name, stream, sum(info.file_size for info in archive.filelist)
                )
            elif {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
                infos = (info for info in archive.filelist if not info.filename.endswith("/"))
                members: dict[str, Opener] = {
                    info.filename: partial(self.open_member, archive, info) for info in infos
                }
                with detect_corruption(file.name):
                    yield from self.walk_members(file.name, members, depth + 1)
            else:
                yield file  # an office document, which decoding rejects

    def open_member(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
        if info.flag_bits & 1:
            raise InvalidRequestError("The archive has a password. Unpack it first.")
        self.count_unpacked_bytes(info.file_size)  # zipfile never returns more than the declared size
        return archive.open(info)

    def count_unpacked_bytes(self, byte_count: int) -> None:
        self.unpacked_bytes += byte_count
        self.ratio_budget -= byte_count
        if self.unpacked_bytes > MAX_UNPACKED_BYTES or self.ratio_budget < 0:
            raise InvalidRequestError(
                f"The archive unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB, "
                f"or {MAX_COMPRESSION_RATIO} times its size."
            )

    def walk_sheets(self, name: str, stream: IO[bytes], byte_count: int) -> Iterator[InputFile]:
        """Convert the visible sheets to CSV. If some have a content column, only those."""
        import openpyxl  # slow to import

        if byte_count > MAX_WORKBOOK_BYTES:
            raise InvalidRequestError(
                f"The workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB. Save it as CSV."
            )
        self.count_unpacked_bytes(byte_count)
        with detect_corruption(name, *WORKBOOK_ERRORS):
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            selected = [sheet for sheet in visible if has_content_header(sheet)] or visible
        for sheet in sheets:
            if sheet not in selected:
                reason = 'no column is headed "content"' if sheet in visible else "hidden"
                self.report.skipped_files[reason].append(join_names(name, sheet.title))
                continue
            with tempfile.TemporaryFile("w+", encoding="utf-8-sig", newline="") as text:
                with detect_corruption(name, *WORKBOOK_ERRORS):
                    for row in islice(sheet.values, MAX_SHEET_ROWS):
                        self.count_unpacked_bytes(csv.writer(text).writerow(row))
                text.flush()
                yield InputFile(
                    join_names(name, sheet.title), cast("IO[bytes]", text.buffer), True, "utf-8-sig"
                )


def has_content_header(sheet: Any) -> bool:
    sheet.reset_dimensions()  # some programs declare wrong ones
    names = {normalize_name(str(cell)[:100]) for row in islice(sheet.values, 30) for cell in row if cell}
    return not names.isdisjoint(ALIASES["content"])


@contextmanager
def detect_corruption(name: str, *other_errors: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...]
    errors = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)
    try:
        yield
    except errors + other_errors as error:
        raise InvalidRequestError(f"{name or 'The file'} is damaged or truncated ({error}).") from None
