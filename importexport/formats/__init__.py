"""One module per source format. Each list is in order of precedence, and its last format matches anything."""

from importexport.formats.chat_log import ChatLogFormat
from importexport.formats.chatgpt import ChatGPTFormat
from importexport.formats.claude import ClaudeFormat
from importexport.formats.claude_code import ClaudeCodeFormat
from importexport.formats.csv_file import CsvFormat
from importexport.formats.json_file import JsonFormat
from importexport.formats.mcp_memory import McpMemoryFormat
from importexport.formats.mem0 import Mem0Format
from importexport.formats.native import NativeFormat
from importexport.formats.notes import NotesFormat
from importexport.formats.transcript import TranscriptFormat

FILE_FORMATS = (ClaudeCodeFormat, JsonFormat, TranscriptFormat, CsvFormat, NotesFormat)
RECORD_FORMATS = (ChatGPTFormat, ClaudeFormat, McpMemoryFormat, Mem0Format, ChatLogFormat, NativeFormat)
