"""The keys that reporters read from `[MTT]`."""

from __future__ import annotations

from mttpy.api import Keys, Step, key


class RunWideKeys(Keys, sections=["mtt"]):
    save_intermediate_report: bool = key("Keep the HTML and text reports current during a run.", default=True)
    send_startup_mail: bool = key("Mail each reporter's `email_to` when the run starts.", default=False)
    web_url: str = key("The link in a mail is this followed by the HTML report's path.", default="")


def run_wide(step: Step) -> RunWideKeys:
    return step.scope.at("MTT").bind(RunWideKeys)
