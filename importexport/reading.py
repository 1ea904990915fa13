"""Dispatches each file, and then each of its records, to the first format that matches."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from importexport.dates import DateParser
from importexport.decoding import open_text
from importexport.entries import Entry
from importexport.formats import FILE_FORMATS, RECORD_FORMATS
from importexport.formats.base import ImportContext
from importexport.records import Record, UnrecognizedFormatError, prefix_errors, to_record
from importexport.report import format_list
from importexport.sources import FileWalker, InputFile, detect_corruption
from owners.errors import InvalidRequestError


class Reader:
    def __init__(self, context: ImportContext, date_orders: dict[int, str]) -> None:
        self.context = context
        self.date_orders = dict(date_orders)  # by file index; gains the orders that this pass infers
        self.file_formats = [format_class(context) for format_class in FILE_FORMATS]
        self.record_formats = [format_class(context) for format_class in RECORD_FORMATS]
        self.entry_count = 0

    def read_files(self, files: Sequence[Path | IO[bytes]]) -> Iterator[Entry]:
        report, read_count = self.context.report, 0
        for index, file in enumerate(FileWalker(report).walk_inputs(files)):
            self.context.dates = DateParser(self.date_orders.get(index, self.context.options.dates))
            previous_count = self.entry_count
            try:
                yield from self.read_file(file)
                read_count += 1
            except UnrecognizedFormatError as error:
                if not file.is_member or self.entry_count > previous_count:
                    raise
                report.skipped_files[str(error).removeprefix(f"{file.name}: ").rstrip(".")].append(file.name)
            if order := self.context.dates.infer_order():
                self.date_orders[index] = order
            elif index in self.date_orders:
                report.add_note(f"Ambiguous dates were read {self.date_orders[index]}; see `dates`.")
        if not read_count:
            reasons = [f"{format_list(names)} ({reason})" for reason, names in report.skipped_files.items()]
            raise InvalidRequestError(f"No file can be imported: {'; '.join(reasons) or 'there are none'}.")
        for record_format in self.record_formats:
            yield from self.convert_records(record_format.finish())

    def read_file(self, file: InputFile) -> Iterator[Entry]:
        encoding, report = file.encoding or self.context.options.encoding, self.context.report
        with (
            detect_corruption(file.name),
            prefix_errors(file.name),
            open_text(file.stream, encoding, report) as text,
        ):
            if not text.head.strip():
                report.add_note(f"{file.name or 'The file'} is empty.")
            file_format = next(candidate for candidate in self.file_formats if candidate.matches(text))
            for line_number, item in file_format.read(text):
                self.context.dates.location = f"{file.name and f'{file.name}: '}Line {line_number}"
                with prefix_errors(f"Line {line_number}"):
                    yield from self.convert_records([to_record(item)])

    def convert_records(self, items: Iterable[Record | Entry]) -> Iterator[Entry]:
        """A format yields either entries, or records of a more general format."""
        for item in items:
            if isinstance(item, Entry):
                item.location = item.location or self.context.dates.location
                self.entry_count += 1
                yield item
            else:
                record_format = next(option for option in self.record_formats if option.matches(item))
                yield from self.convert_records(record_format.read(item))
