"""What the project commands do. Each returns its exit code."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from kedro_privacy.contracts.contract import draft_rules
from kedro_privacy.core.errors import ConfigError, PrivacyError, listed
from kedro_privacy.core.files import write_atomically
from kedro_privacy.evidence.policy import schema
from kedro_privacy.evidence.record import load_evidence
from kedro_privacy.plugin import discovery, portraits
from kedro_privacy.plugin.auditing import Audit
from kedro_privacy.plugin.cluster import working
from kedro_privacy.plugin.drafting import add_baseline, policy_text
from kedro_privacy.plugin.layout import policy_path, project_root, report_folder, safe_name
from kedro_privacy.plugin.project import Loader, Project, opened
from kedro_privacy.report import text
from kedro_privacy.report.files import write_audit, write_failure, write_reports
from kedro_privacy.report.terminal import complain, say, show_checks, show_findings


def run(command: str, environment: str | None, *arguments: Any) -> int:
    with opened(project_root(), environment) as project:
        policy = policy_path(project.root)
        for other in policy.parent.parent.glob("*/privacy.y*ml"):
            if other != policy:
                say(f"{other} is ignored: only {policy} is the policy.", "yellow")
        return int(globals()[command](project, *arguments))


def init(project: Project, force: bool, contracts: bool) -> int:
    path = policy_path(project.root)
    if path.exists() and not force:
        raise ConfigError(f"{path} exists, and was left as it is. Pass --force to replace it.")
    models = discovery.find_models(project)
    if not models:
        raise ConfigError(
            "No model was found: no node's output in the catalog holds an object with fit and "
            "predict. Store the trained model, for one as a pickle.PickleDataset, and run "
            "`kedro run`."
        )
    loader = Loader(project, models)
    drafts = [discovery.draft(project, loader, name, model) for name, model in models.items()]
    files = _draft_contracts(project.root, drafts) if contracts else {}
    write_atomically(path.with_name("privacy.schema.json"), schema())
    write_atomically(path, policy_text(drafts, files))
    say(f"Wrote {path} for {listed(models)}.")
    for draft in drafts:
        for problem in draft.problems:
            say(f"{draft.model}: {problem}", "yellow")
        if models[draft.model] is None:
            say(
                f"{draft.model} is not stored yet: it needs a catalog entry and a `kedro run`.",
                "yellow",
            )
        if not draft.complete:
            say(f"{draft.model}: some splits are uncertain. Choose among those listed.", "yellow")
        if draft.other_subjects and not draft.subject:
            say(f"{draft.model}: no id could be confirmed. The policy lists candidates.", "yellow")
    say("Check it, fill in `declared`, then run `kedro privacy audit`.")
    return 0


def audit(project: Project, models: Sequence[str], n_jobs: int | None) -> int:
    codes = [0]
    for model in _chosen(project, models):
        with _reported(codes, model, report_folder(project.root, model)):
            if model in project.policy.portraits:
                portraits.judged(project, model)
                continue
            job = Audit(project, model)
            if job.policy.baseline is None:
                _supply_baseline(job)
            with working(job.policy.scheduler, n_jobs) as work:
                evidence = job.measure(work)
            if (found := evidence.predicate.measured.validation) and found.report:
                write_audit(found.report, job.validator.release, job.folder)
            write_reports(evidence, job.folder)
            show_findings(evidence, job.folder)
    return max(codes)


def gate(project: Project, models: Sequence[str]) -> int:
    codes = [0]
    try:
        chosen = _chosen(project, models)
    except PrivacyError as error:
        reports = report_folder(project.root, "any").parent
        for model in models or [unquote(each.name) for each in reports.glob("*/")]:
            if (folder := report_folder(project.root, model)).is_dir():
                _append_step_summary(write_failure(model, error, folder))
        raise
    for model in chosen:
        folder = report_folder(project.root, model)
        try:
            if model in project.policy.portraits:
                judged = portraits.judged(project, model)
                _append_step_summary(text.portrait_markdown(judged))
                codes.append(judged.exit_code)
                continue
            evidence = Audit(project, model).judge(load_evidence(folder / "evidence.json"))
        except PrivacyError as error:
            _append_step_summary(write_failure(model, error, folder))
            complain(error)
            codes.append(error.exit_code)
            continue
        write_reports(evidence, folder)
        _append_step_summary(text.markdown(evidence))
        show_checks(evidence)
        codes.append(evidence.exit_code)
    return max(codes)


def _chosen(project: Project, models: Sequence[str]) -> list[str]:
    policy = project.policy
    for model in set(models) - policy.portraits.keys():
        policy.of(model)
    return list(models or [*policy.models, *policy.portraits])


@contextmanager
def _reported(codes: list[int], model: str, folder: Path) -> Iterator[None]:
    """One model's failure does not keep the others from being audited."""
    try:
        yield
    except PrivacyError as error:
        complain(error)
        codes.append(error.exit_code)
        if folder.is_dir():
            write_failure(model, error, folder)


def _supply_baseline(job: Audit) -> None:
    (baseline, scoring), path = job.first_baseline(), policy_path(job.project.root)
    if add_baseline(path, job.model, baseline, scoring):
        job.reload_policy()
        say(f"Added `baseline: {baseline!r}` to {job.model} in {path}. Commit it.")
    else:
        say(
            f"Put `baseline: {baseline!r}` under {job.model} in {path} before you drop features. "
            "Without it, each audit allows a further loss.",
            "yellow",
        )


def _draft_contracts(root: Path, drafts: Sequence[discovery.Draft]) -> dict[str, str]:
    files = {}
    for draft in drafts:
        for name in filter(draft.tables.__contains__, (draft.train_X.value, draft.test_X.value)):
            assert name is not None
            path = policy_path(root).parent / "contracts" / f"{safe_name(name)}.yml"
            files[name] = Path(os.path.relpath(path, root)).as_posix()
            if path.exists():
                say(f"{path} exists, and was left as it is.")
                continue
            rules = draft_rules(draft.tables[name])
            write_atomically(
                path,
                "# A draft. Add the ranges and values that you expect, then remove `draft`.\n"
                + yaml.safe_dump(
                    rules, sort_keys=False, default_flow_style=None, allow_unicode=True
                ),
            )
            say(f"Wrote {path}, a draft to review.")
    return files


def _append_step_summary(markdown: str) -> None:
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(target).open("a", encoding="utf-8") as summary:
                summary.write(markdown + "\n")
        except OSError as error:
            say(f"GITHUB_STEP_SUMMARY cannot be written: {error.strerror}.", "yellow")
