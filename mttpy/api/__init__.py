"""Everything that a plugin may import from mttpy."""

from mttpy.procfs import ProcessStat as ProcessStat

from .batch import BatchJob as BatchJob, JobState as JobState, Queued as Queued, Scheduler as Scheduler
from .causes import ResultCause as ResultCause
from .commands import Command as Command, Exit as Exit, Process as Process, Runner as Runner
from .errors import (
    Cancelled as Cancelled,
    ConfigError as ConfigError,
    Failed as Failed,
    MttError as MttError,
    Origin as Origin,
    Skip as Skip,
    TimedOut as TimedOut,
    did_you_mean as did_you_mean,
)
from .files import (
    digest as digest,
    file_name as file_name,
    remove_tree as remove_tree,
    write_atomically as write_atomically,
)
from .funclets import Evaluation as Evaluation, Funclet as Funclet, funclet as funclet
from .hooks import hookimpl as hookimpl
from .ini import (
    Entry as Entry,
    IniFile as IniFile,
    OnMistake as OnMistake,
    Override as Override,
    Section as Section,
    Translated as Translated,
    join_entries as join_entries,
    read_ini_text as read_ini_text,
)
from .jobs import (
    Allocation as Allocation,
    Host as Host,
    Job as Job,
    Launcher as Launcher,
    Need as Need,
    NeedsMore as NeedsMore,
    Placement as Placement,
    Share as Share,
)
from .keys import (
    Duration as Duration,
    Keys as Keys,
    Lines as Lines,
    Names as Names,
    Script as Script,
    Size as Size,
    Words as Words,
    key as key,
    parse_duration as parse_duration,
    parse_lines as parse_lines,
    parse_names as parse_names,
    parse_size as parse_size,
    parse_switch as parse_switch,
    parse_words as parse_words,
)
from .lock import locked as locked
from .paths import local_path as local_path
from .products import (
    EMPTY as EMPTY,
    Built as Built,
    Case as Case,
    CaseBatch as CaseBatch,
    Install as Install,
    Outcome as Outcome,
    Restart as Restart,
    Source as Source,
)
from .report import (
    BLAME_WORDS as BLAME_WORDS,
    OUTBOX as OUTBOX,
    STDOUT as STDOUT,
    Cause as Cause,
    Change as Change,
    Comparison as Comparison,
    EarlierRun as EarlierRun,
    Gate as Gate,
    Rate as Rate,
    RateChange as RateChange,
    Report as Report,
    keep_unsent as keep_unsent,
)
from .results import (
    FAILURES as FAILURES,
    PASSES as PASSES,
    STATUSES as STATUSES,
    TEST_PHASES as TEST_PHASES,
    Blame as Blame,
    Curve as Curve,
    Curves as Curves,
    Findings as Findings,
    Metric as Metric,
    Past as Past,
    Phase as Phase,
    Result as Result,
    RunInfo as RunInfo,
    RunView as RunView,
    Stage as Stage,
    Status as Status,
    Subtest as Subtest,
    Try as Try,
    Window as Window,
    curves_of as curves_of,
    spans_of as spans_of,
    t_tail as t_tail,
)
from .scope import Choices as Choices, Context as Context, Scope as Scope, Test as Test, Variant as Variant
from .sections import TITLES as TITLES, Heading as Heading, find_section as find_section, heading as heading
from .step import Service as Service, Step as Step
from .subcommands import Subcommand as Subcommand, Terminal as Terminal
from .text import (
    excerpt as excerpt,
    human_duration as human_duration,
    one_line as one_line,
    plain as plain,
    tail as tail,
)
from .tools import call_tool as call_tool
from .values import (
    Number as Number,
    Value as Value,
    Variants as Variants,
    as_number as as_number,
    as_text as as_text,
    check_count as check_count,
    check_length as check_length,
    flatten as flatten,
    is_true as is_true,
    pieces as pieces,
    raw_text as raw_text,
)
