"""What a run here would find, and the cure for what it would miss. Nothing is asked over the network."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from rlm_cli import probes
from rlm_cli.analysis.code_change import CodeChange
from rlm_cli.config.loading import configured_base, load_repair_settings, load_settings
from rlm_cli.config.option import Values
from rlm_cli.config.repair import RepairSettings
from rlm_cli.config.settings import Settings
from rlm_cli.errors import CannotCheckError, RlmError
from rlm_cli.git import snapshot
from rlm_cli.git.repository import Repository
from rlm_cli.process.children import child_environment
from rlm_cli.repair.budget.model_tiers import ModelTiers
from rlm_cli.results import Status, count, some_of
from rlm_cli.session.manifests import Manifest
from rlm_cli.session.run import Run
from rlm_cli.typecheck.pyright.program import checker_command

_SECONDS = 60
_KERNEL = Path(probes.__file__).parent / "behavior/kernel.py"
_CONFINE = "import runpy, sys; print(*runpy.run_path(sys.argv[1])['confine'](sys.argv[2]), sep=' and ')"
_NO_INTERPRETER = "not looked for, since there is no interpreter"


@dataclass(frozen=True)
class DiagnosisRow:
    name: str
    # Failed if `rlm verify` needs it, skipped if only something else does.
    status: Status
    found: str
    cure: str = ""


def diagnose(repository: Repository, asked: Values) -> Iterator[DiagnosisRow]:
    try:
        base = asked.get("base") or configured_base(repository, None)
        change = CodeChange.between(repository, base=base)
        at = f" at {change.base.commit[:7]}" if change.base.commit else ""
        yield DiagnosisRow(
            "base", Status.PASSED, f"{change.base.label}{at}; {count(len(change.files), 'file')} changed"
        )
    except RlmError as error:
        yield DiagnosisRow("base", Status.FAILED, error.cause, error.cure)
        change = _no_change(repository)
    try:
        settings, with_config = load_settings(change, asked)[0], change
        yield DiagnosisRow("config", Status.PASSED, settings.rule_sources.config or "none, and none is needed")
    except RlmError as error:
        yield DiagnosisRow("config", Status.FAILED, error.cause, error.cure)
        settings, with_config = Settings(python=asked.get("python")), None
    yield from _environment(change, settings)
    yield _item(
        "model", Status.SKIPPED, lambda: _model(load_repair_settings(with_config, asked, repository.environment)[0])
    )


def _no_change(repository: Repository) -> CodeChange:
    try:
        side = snapshot.of_working_tree(repository)
    except RlmError:  # There are conflicts.
        side = snapshot.of_commit(repository, repository.commit("HEAD"), "HEAD")
    return CodeChange.empty(side)


def _environment(change: CodeChange, settings: Settings) -> Iterator[DiagnosisRow]:
    def need(check: str) -> Status:
        return Status.FAILED if settings.runs(check) else Status.SKIPPED

    try:
        workspace, python = Run(change, settings), None
    except RlmError as error:  # The interpreter that was named is not there.
        workspace = Run(change, dataclasses.replace(settings, python=None))
        python = DiagnosisRow("interpreter", Status.FAILED, error.cause, error.cure)
    with contextlib.closing(workspace):
        python = python or _item("interpreter", Status.FAILED, lambda: _interpreter(workspace))
        yield python

        def inside(name: str, if_missing: Status, look: Callable[[], str]) -> DiagnosisRow:
            is_there = python.status is Status.PASSED
            return _item(name, if_missing, look) if is_there else DiagnosisRow(name, Status.SKIPPED, _NO_INTERPRETER)

        yield inside("packages", Status.FAILED, lambda: _packages(workspace, workspace.manifest(change.head)))
        yield inside("pytest", need("tests"), lambda: _pytest(workspace))
        yield _item("pyright", need("types"), lambda: _pyright(workspace))
        yield inside("sandbox", Status.SKIPPED, lambda: _sandbox(workspace))


def _item(name: str, if_missing: Status, look: Callable[[], str]) -> DiagnosisRow:
    try:
        return DiagnosisRow(name, Status.PASSED, look())
    except RlmError as error:
        return DiagnosisRow(name, if_missing, error.cause, error.cure)
    except CannotCheckError as error:
        return DiagnosisRow(name, if_missing, str(error))


def _interpreter(workspace: Run) -> str:
    found = workspace.interpreter
    return f"{found.name}, {workspace.shown(found.executable)} ({found.found_by})"


def _packages(workspace: Run, manifest: Manifest) -> str:
    if unmet := workspace.dependencies.unmet(Manifest(), manifest):
        raise RlmError(
            f"The project requires {some_of(unmet)}",
            "Install its dependencies in that environment, or name another with --python.",
        )
    return f"{count(len(manifest.required), 'requirement')}, all met" if manifest.required else "none required"


def _pytest(workspace: Run) -> str:
    if not workspace.interpreter.has_pytest:
        raise RlmError(
            "It is not installed for that interpreter",
            f"Run `{workspace.python_command('-m pip install pytest')}`, or name another interpreter with --python.",
        )
    return workspace.dependencies.version_of("pytest") or "installed"


def _pyright(workspace: Run) -> str:
    node = [checker_command()[0], "--version"]
    done = workspace.children.run(node, cwd=workspace.scratch, env=child_environment(), limit=_SECONDS)
    if done.exit_code != 0:
        raise RlmError(
            f"Its Node does not start: {done.last_words}", "Check NODE_OPTIONS, or install rlm again on this machine."
        )
    return f"{version('pyright')}, on Node {done.last_words}"


def _sandbox(workspace: Run) -> str:
    """Tried for real, since a container may withhold what the kernel has."""
    home = workspace.new_folder()
    command = [workspace.interpreter.executable, "-I", "-c", _CONFINE, _KERNEL, home]
    done = workspace.children.run(command, cwd=home, env=child_environment(), limit=_SECONDS)
    layers = done.output.strip().rpartition("\n")[2] if done.exit_code == 0 else ""
    if not layers or layers == "seccomp":
        raise RlmError(
            f"Only Python's audit hook{' and seccomp' * bool(layers)}: native code that is run on generated inputs "
            "can write anywhere",
            "Use Linux 5.13 or newer with Landlock on, or macOS, and a Python with ctypes. Or pass --skip behavior.",
        )
    return f"{layers}, beside Python's audit hook"


def _model(settings: RepairSettings) -> str:
    endpoints = [offer.endpoint for offer in ModelTiers(settings).offers.values()]
    places: dict[str, list[str]] = {}
    for endpoint in endpoints:
        if endpoint.is_providers_own and not endpoint.key:
            raise RlmError(
                f"No key for {endpoint}. Only `rlm fix`, and `rlm refactor` beyond renames and moves, need a model",
                f"Set {endpoint.key_variable}, or for a local server RLM_MODEL=openai:NAME and RLM_BASE_URL.",
            )
        endpoint.check()
        key = f"with the key in {endpoint.key_variable}" if endpoint.key else "with no key"
        places.setdefault(f"at {endpoint.address}, {key}", []).append(str(endpoint))
    return "; ".join(f"{', '.join(dict.fromkeys(names))} {place}" for place, names in places.items()) + " (not called)"
