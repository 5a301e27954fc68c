"""Inside GitHub Actions or Azure Pipelines: annotations, folded logs, a step summary and output variables."""

from __future__ import annotations

from mttpy.api import Keys, Report, Step, hookimpl, key


class CiKeys(Keys):
    ci_output: bool = key("Report to GitHub Actions or Azure Pipelines when running inside one.", default=True)


@hookimpl
def mtt_report(step: Step, keys: CiKeys, report: Report) -> None:
    on_github = step.env.get("GITHUB_ACTIONS") == "true"
    on_azure = step.env.get("TF_BUILD") or step.env.get("AGENT_ID")
    if not keys.ci_output or not (on_github or on_azure):
        return
    from . import ci_output

    if on_github:
        ci_output.github(step, report)
    else:
        ci_output.azure(step, report)
