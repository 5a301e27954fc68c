"""Inside GitHub Actions or Azure Pipelines: annotations, folded logs, a step summary and output variables."""

from __future__ import annotations

from mttpy.api import Keys, Report, Step, hookimpl, key


class CiKeys(Keys):
    ci_output: bool = key("Report to GitHub Actions or Azure Pipelines when running inside one.", default=True)


@hookimpl
def mtt_report(step: Step, keys: CiKeys, report: Report) -> None:
    on_github = step.env.get("GITHUB_ACTIONS") == "true"
    if keys.ci_output and (on_github or step.env.get("TF_BUILD") or step.env.get("AGENT_ID")):
        from . import ci_output

        (ci_output.github if on_github else ci_output.azure)(step, report)
