"""Installs omp in a task's container, runs it there, and reports what it did and spent."""

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, override

import certifi
import yaml
from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from pydantic import Field

from . import failures, trajectory
from .journal import Journal, Json, Session, Usage

RELEASE = Path(__file__).resolve().parents[3] / "target/dist/omp"

# In the container.
PROGRAM = "/installed-agent/omp"
AGENT_DIR = "/installed-agent/state"

# Among the agent's logs.
SESSIONS = "sessions"
STDERR = "stderr.txt"

# How long omp has to end its commands and close its journals after SIGTERM.
STOP_SECONDS = 15

# Where omp's name for a provider's variable is not the one that Harbor would choose.
KEY_VARIABLES = {"gemini": "GEMINI_API_KEY", "azure": "AZURE_OPENAI_API_KEY"}
URL_VARIABLES = {
    "google": "GOOGLE_GEMINI_BASE_URL",
    "azure": "AZURE_OPENAI_BASE_URL",
    "amazon-bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
}


class Options(InstalledAgentOptions):
    binary: Path = Field(default=RELEASE, description="The omp to install, built for the container's processor.")
    models: Path | None = Field(default=None, description="A models.yml.")


def _described_provider(models: Path, provider: str | None) -> Json:
    """What a models.yml says of a provider."""
    described = yaml.safe_load(models.read_text()) or {}  # type: ignore[no-untyped-call]
    return dict(described.get("providers", {}).get(provider) or {})


class Omp(BaseInstalledAgent):
    """One headless run of omp for each trial.

    All that is reported is read from the journals once the run is over, so it is the same after a time-out.
    """

    capabilities = AgentCapabilities(
        atif=True, base_url=True, native_config=True, native_web_tools=True, reasoning_effort=True
    )
    # Harbor finds the address, and `_variables` names it.
    MODEL_CONNECTION = ModelConnectionSpec(
        api_key_destination_names=KEY_VARIABLES, base_url_destination_names={"default": None}
    )
    options_model = Options
    options: Options

    @staticmethod
    @override
    def name() -> str:
        return "omp"

    @staticmethod
    @override
    def _parse_model_name_for_connection(model_name: str, *, skip_model_parsing: bool = False) -> tuple[str | None, str]:
        """Providers have omp's names. Harbor would ask LiteLLM, which knows neither `google` nor those of models.yml."""
        provider, _, model = model_name.partition("/")
        if not provider or not model:
            raise ValueError(f"`{model_name}` names no provider, so omp would get no key. Write it as provider/model.")
        return "google" if provider == "gemini" else provider, model

    @classmethod
    @override
    def preflight(cls, kwargs: dict[str, Any] | None = None, env: Mapping[str, str] | None = None) -> None:
        options = cls.parse_options(kwargs, env)
        assert isinstance(options, Options)
        if not options.skip_install and not options.binary.is_file():
            raise ValueError(f"There is no {options.binary}. Run scripts/release, or pass --ak binary=PATH.")
        if options.models and not options.models.is_file():
            raise ValueError(f"There is no {options.models}. Correct --ak models=PATH.")
        if options.version:
            raise ValueError("The version of omp is that of its binary. Pass --ak binary=PATH instead.")

    @classmethod
    @override
    def check_model_credentials(
        cls,
        connection: ResolvedModelConnection,
        *,
        kwargs: dict[str, Any],
        env: Mapping[str, str],
        explicit_env: Mapping[str, str] | None = None,
    ) -> None:
        if not kwargs.get("model_name"):
            raise ValueError("omp needs a model. Pass --model provider/model.")
        provider, _ = cls._parse_model_name_for_connection(kwargs["model_name"])
        described = _described_provider(Path(kwargs["models"]), provider) if kwargs.get("models") else {}
        if "baseUrl" in described and kwargs.get("base_url"):
            raise ValueError(f"{kwargs['models']} gives {provider} a baseUrl, which wins over --base-url. Remove one.")
        if "baseUrl" not in described and "apiKey" not in described:
            require_api_key_for_default_endpoint(connection, cls.name())

    @override
    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("omp/")

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        await environment.upload_file(self.options.binary, PROGRAM)
        await self.exec_as_root(environment, f"chmod 755 /installed-agent {PROGRAM}")

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        trial = await environment.exec(f"{PROGRAM} --version 2>&1")
        if trial.return_code != 0:
            raise RuntimeError(
                f"omp cannot run in this container: {(trial.stdout or '').strip()}\n"
                "It needs a glibc no older than the one that it was built against, and does not run on musl, as in "
                "Alpine. Pass --ak binary=PATH with a build for this system and processor, or leave the task out with -x."
            )

    @override
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        try:
            await self._upload_agent_dir(self.render_instruction(instruction), environment)
            result = await environment.exec(self._command())
        except BaseException:
            # Harbor's time-out is a cancellation.
            await self._stop(environment)
            raise
        finally:
            await self._tidy(environment)
        await self._check_outcome(result.return_code, environment)

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        session = Session.latest(self.logs_dir / SESSIONS)
        if session is None:
            return
        by_model = session.usage_by_model()
        total = sum(by_model.values(), Usage())
        context.n_input_tokens = total.prompt
        context.n_cache_tokens = total.cached
        context.n_output_tokens = total.output
        context.cost_usd = total.dollars
        context.metadata = {"cost_is_estimate": total.is_estimate}
        context.model_usage = {
            model: ModelUsage(
                n_input_tokens=usage.prompt,
                n_cache_tokens=usage.cached,
                n_output_tokens=usage.output,
                cost_usd=usage.dollars,
            )
            for model, usage in by_model.items()
        }
        converted = trajectory.convert(session, self.version() or "unknown", self.logs_dir)
        if converted is not None:
            text = json.dumps(converted.to_json_dict(), indent=2, ensure_ascii=False)
            (self.logs_dir / "trajectory.json").write_text(text, encoding="utf-8")

    def _log(self, name: str) -> str:
        """The path of a log in the container, quoted for a shell."""
        return shlex.quote(str(PurePosixPath(self.environment_logs_dir) / name))

    def _variables(self) -> dict[str, str]:
        """The provider's key and address, under omp's names."""
        connection = self.model_connection
        variables = dict(connection.env)
        provider = self._parsed_model_provider or ""
        url_variable = URL_VARIABLES.get(provider, re.sub(r"\W", "_", provider.upper()) + "_BASE_URL")
        if url := connection.user_supplied_base_url or self._get_env(url_variable):
            variables[url_variable] = url
        return variables

    async def _upload_agent_dir(self, prompt: str, environment: BaseEnvironment) -> None:
        """The prompt and the key travel as files, since Harbor puts a command's variables on Docker's command line."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            heading = "The task:\n" if prompt.lstrip().startswith("/") else ""  # or omp would run it as a command
            (folder / "prompt.txt").write_text(heading + prompt, encoding="utf-8")
            self._write_settings(folder)
            await self.exec_as_root(environment, f"rm -rf {AGENT_DIR} && mkdir -m 700 {AGENT_DIR}")
            await environment.upload_dir(folder, AGENT_DIR)
        # The image may choose the user, and then Harbor does not know it.
        identity = await self.exec_as_agent(environment, 'echo "$(id -u):$(id -g)"')
        owner = shlex.quote(identity.stdout.split()[-1])
        await self.exec_as_root(environment, f"chown -R {owner} {AGENT_DIR} && chmod -R go= {AGENT_DIR}")
        blobs = self._log(trajectory.BLOBS)
        await self.exec_as_agent(environment, f"mkdir -p {blobs} && ln -s {blobs} {AGENT_DIR}/blobs")

    def _write_settings(self, folder: Path) -> None:
        # Many images have no certificate authorities.
        authorities = Path(certifi.where()).read_text()
        if own := self._get_env("NODE_EXTRA_CA_CERTS"):
            authorities += "\n" + Path(own).read_text()
        (folder / "authorities.pem").write_text(authorities)

        variables = {**self._variables(), "NODE_EXTRA_CA_CERTS": f"{AGENT_DIR}/authorities.pem"}
        for name, value in variables.items():
            if "'" in value or "\n" in value:
                raise ValueError(f"{name} holds a quote or a line break, so it cannot be passed on. Correct it.")
        (folder / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))

        if self.options.models:
            shutil.copyfile(self.options.models, folder / "models.yml")
        if isinstance(self.config_source, Path):
            shutil.copyfile(self.config_source, folder / "config.yml")
        elif self.config_source:
            (folder / "config.yml").write_text(json.dumps(self.config_source))
        if self.options.disable_web_search:
            (folder / "no-web.yml").write_text("fetch: {enabled: false}\nweb_search: {enabled: false}\n")

    def _command(self) -> str:
        # Without a mode, omp denies a forced push or an `rm -r` outside the workspace, which some tasks ask for.
        arguments = [PROGRAM, "--print", "--approval-mode=yolo"]
        arguments.append(f"--model={self._parsed_model_provider}/{self._parsed_model_name}")
        if self.options.reasoning_effort:
            arguments.append(f"--thinking={self.options.reasoning_effort}")
        if self.options.disable_web_search:
            arguments.append(f"--config={AGENT_DIR}/no-web.yml")
        return (
            # The image's own variables would win over `.env`.
            f"unset -v {shlex.join(['PI_PROFILE', 'OMP_PROFILE', *self._variables()])}; "
            f"echo $$ >{AGENT_DIR}/pid; "
            f"PI_CODING_AGENT_DIR={AGENT_DIR} exec {shlex.join(arguments)} --session-dir {self._log(SESSIONS)} - "
            f"<{AGENT_DIR}/prompt.txt >{self._log('answer.txt')} 2>{self._log(STDERR)}"
        )

    async def _stop(self, environment: BaseEnvironment) -> None:
        """At a time-out Harbor only stops waiting. omp would go on spending, and changing files under the verifier."""
        script = f"""
            read -r pid <{AGENT_DIR}/pid && kill -TERM "$pid" || exit 0
            for ((waited = 0; waited < {STOP_SECONDS}; waited++)); do
                sleep 1
                kill -0 "$pid" || exit 0
            done
            kill -KILL "$pid"
        """
        await environment.exec(script, timeout_sec=STOP_SECONDS + 60)

    async def _tidy(self, environment: BaseEnvironment) -> None:
        """Takes the keys out of the container, and keeps omp's log if it could write one."""
        await environment.exec(f"rm -f {AGENT_DIR}/.env {AGENT_DIR}/models.yml", user="root", timeout_sec=60)
        await environment.exec(f"cp ~/.omp/logs/omp.log {self._log('omp.log')}", timeout_sec=60)

    async def _check_outcome(self, exit_code: int, environment: BaseEnvironment) -> None:
        if exit_code == 0:
            journals = await environment.exec(f"ls {self._log(SESSIONS)}/*.jsonl")
            if journals.return_code == 0:
                return
            raise RuntimeError("omp found the instruction empty, and asked no model.")
        # Harbor has not fetched the logs yet.
        ending = await environment.exec(f"tail -q -n 30 {self._log(SESSIONS)}/*.jsonl 2>/dev/null")
        stderr = await environment.exec(f"tail -c 2000 {self._log(STDERR)}")
        replies = Journal.parse(ending.stdout or "").replies()
        words = (stderr.stdout or "").strip()
        failure = failures.classify(replies[-1] if replies else None, words)
        raise failure(f"omp exited with code {exit_code}:\n{words}")
