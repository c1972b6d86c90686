"""The options that say how a file is laid out, and which formats have a use for each."""

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.io.formats.arff import ArffReader
from nearbayes.io.formats.base import FileReader
from nearbayes.io.formats.columnar import SqliteReader
from nearbayes.io.formats.delimited import DelimitedReader
from nearbayes.io.formats.grid import GridReader
from nearbayes.io.formats.labelled_texts import ClassFoldersReader, FastTextReader
from nearbayes.io.formats.statistical import SasReader, SasTransportReader, SpssReader, StataReader
from nearbayes.io.formats.workbook import WorkbookReader
from nearbayes.io.options import ReadOptions

_TEXT_READERS = (DelimitedReader, ArffReader, FastTextReader, ClassFoldersReader)
_STATISTICAL_READERS = (StataReader, SpssReader, SasReader, SasTransportReader)

_READERS_BY_FLAG: dict[str, tuple[type[FileReader], ...]] = {
    "--separator": (DelimitedReader,),
    "--quote": (DelimitedReader,),
    "--encoding": (*_TEXT_READERS, *_STATISTICAL_READERS),
    "--skip": (GridReader,),
    "--header": (FileReader,),
    "--no-header": (GridReader,),
    "--header-rows": (GridReader,),
    "--names": (FileReader,),
    "--sheet": (WorkbookReader, SqliteReader),
}


def layout_flags(options: ReadOptions) -> list[str]:
    """Those that were given."""
    given: dict[str, object] = {
        "--separator": options.separator,
        "--quote": options.quote,
        "--encoding": options.encoding,
        "--skip": options.skip,
        "--names": options.names,
        "--sheet": options.sheet,
    }
    if options.header_rows is not None:
        given["--header-rows"] = options.header_rows
    else:
        given["--header" if options.header else "--no-header"] = options.header
    return [flag for flag, value in given.items() if value is not None]


def notify_of_unused_flags(file: FileReader) -> None:
    """It is no error, since one set of options may serve files of several formats."""
    for flag in layout_flags(file.options):
        if not isinstance(file, _READERS_BY_FLAG[flag]):
            notify(
                say(
                    "{option} does not apply to the format of {file}, so it was not used there.",
                    option=flag,
                    file=file.name,
                )
            )
