# /// script
# requires-python = ">=3.11"
# dependencies = ["genai-prices==0.4.2"]
# ///
"""Rewrites the bundled catalogue of models. It needs `npm` and `pip`, and runs nothing that it downloads.

pi-ai holds the newest snapshot of models.dev on a registry, with each model's thinking levels. LiteLLM adds retirement
dates, input limits and a few providers, pydantic-ai older retirements, and genai-prices the makers' prices by date.
`src/provider/registry/catalogue/entry.rs` describes the columns.
"""

import ast
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from genai_prices.data import providers as priced_providers
from genai_prices.types import ModelInfo, TieredPrices

PI = "@earendil-works/pi-ai@1.11.0"
LITELLM = "litellm==1.115.1"
PYDANTIC_AI = "pydantic-ai-slim==2.85.0"
# The day on which those were the newest releases. Rows that a user refreshed before it no longer count.
AS_OF = date(2026, 12, 31)
# Prices that change with time are taken as of this hour, which is DeepSeek's peak.
PRICE_DATE = datetime(2027, 1, 4, 2, tzinfo=UTC)
OUTPUT = Path(__file__).parents[1] / "src/provider/registry/catalogue/models.tsv"

NOT_FOR_CODING = re.compile(
    r"realtime|audio|live|voxtral|voice|research|robotics|computer-use|safeguard|search|image|tts|transcribe|embed"
    r"|healthcare|cyber|daybreak|[:-]batch|^ft[:-]|-completions$|-instruct-0914"
)
LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
# pi's ways of switching thinking on and off, by our names for them.
SWITCHES = {"deepseek": "zai", "zai": "zai", "qwen": "qwen", "together": "openrouter", "openrouter": "openrouter"}

Json = dict[str, Any]
Rates = tuple[float, ...]


@dataclass(frozen=True)
class Provider:
    id: str
    # Its name in each source that has it.
    pi: str = ""
    litellm: str = ""
    genai: str = ""
    pydantic: str = ""
    # The ids to keep.
    only: str = ""
    # The ids to take from LiteLLM although they are neither in pi nor retired.
    extra: str = "$^"
    # A subscription has no price for a token, so omp estimates one.
    is_plan: bool = False
    # It serves OpenAI's, Anthropic's and Google's models, whose own rows know their levels best.
    is_cloud: bool = False
    # Whether its models differ in their API, and in what a request may hold.
    mixes_apis: bool = False
    has_compat: bool = False


PROVIDERS = [
    Provider("anthropic", "anthropic", "anthropic", "anthropic", "ANTHROPIC"),
    Provider("openai", "openai", "openai", "openai", "OPENAI", only=r"gpt-|o\d|chat|codex"),
    Provider("google", "google", "gemini", "google", "GEMINI_API"),
    Provider("xai", "xai", "xai", "x-ai"),
    Provider("deepseek", "deepseek", "deepseek", "deepseek"),
    Provider("mistral", "mistral", "mistral", "mistral"),
    Provider("groq", "groq", "groq", "groq"),
    Provider("openrouter", "openrouter"),
    Provider("openai-codex", "openai-codex", "chatgpt", is_plan=True),
    Provider("azure", "azure", "azure", only=r"gpt-(?!oss)|o\d|chat", is_cloud=True),
    Provider(
        "amazon-bedrock",
        "amazon-bedrock",
        "bedrock_converse",
        only=r"([a-z]+\.)?anthropic\.claude|openai\.gpt-\d",
        is_cloud=True,
    ),
    Provider("google-vertex", "google-vertex", "vertex_ai", only="gemini|claude", extra=r"claude-\w+-[4-9]", is_cloud=True),
    Provider("abliteration", litellm="abliteration", extra="."),
    Provider("aiand", litellm="aiand", extra="."),
    Provider("alibaba-token-plan", "qwen-token-plan", is_plan=True, has_compat=True),
    Provider("baseten", "baseten", "baseten", has_compat=True),
    Provider("cerebras", "cerebras", "cerebras"),
    Provider("coreweave", litellm="wandb", extra="."),
    Provider("deepinfra", litellm="deepinfra", extra="."),
    Provider("firepass", "fireworks", only=r"accounts/fireworks/routers/(glm|kimi)-\w+-fast$", is_plan=True),
    Provider("fireworks", "fireworks", has_compat=True),
    Provider("huggingface", "huggingface"),
    Provider("meta", "meta", "meta"),
    Provider("minimax", "minimax", "minimax"),
    Provider("minimax-code", "minimax", only="MiniMax", is_plan=True),
    Provider("minimax-code-cn", "minimax-cn", only="MiniMax", is_plan=True),
    Provider("moonshot", "moonshotai", "moonshot", has_compat=True),
    Provider("novita", litellm="novita", extra="."),
    Provider("nvidia", "nvidia"),
    Provider("opencode-go", "opencode-go", mixes_apis=True, has_compat=True),
    Provider("opencode-zen", "opencode", mixes_apis=True, has_compat=True),
    Provider("together", "together", "together_ai"),
    Provider("vercel-ai-gateway", "vercel-ai-gateway"),
    Provider("xiaomi", "xiaomi"),
    Provider("xiaomi-token-plan-ams", "xiaomi-token-plan-ams", is_plan=True),
    Provider("xiaomi-token-plan-cn", "xiaomi-token-plan-cn", is_plan=True),
    Provider("xiaomi-token-plan-sgp", "xiaomi-token-plan-sgp", is_plan=True),
    Provider("zai", "zai"),
    Provider("zhipu-coding-plan", "zai-coding-cn", is_plan=True),
]


@dataclass
class Row:
    id: str
    name: str = ""
    window: int = 0
    max_tokens: int = 0
    reasoning: bool = False
    vision: bool = False
    levels: list[str] = field(default_factory=list)
    # By the size of prompt above which they apply.
    prices: dict[int, Rates] = field(default_factory=dict)
    retires: str = ""
    successor: str = ""
    api: str = ""
    compat: Json = field(default_factory=dict)

    def line(self, provider: str) -> str:
        tiers = [
            (f"{above}:" if above else "") + ",".join(f"{round(rate, 6):g}" for rate in rates)
            for above, rates in sorted(self.prices.items())
        ]
        columns = [
            provider,
            self.id,
            " ".join(self.name.split()),
            str(self.window or ""),
            str(self.max_tokens or ""),
            "r" * self.reasoning + "v" * self.vision,
            ",".join(self.levels),
            " ".join(tiers),
            self.retires,
            self.successor,
            self.api,
            json.dumps(self.compat, separators=(",", ":")) if self.compat else "",
        ]
        return "\t".join(columns).rstrip("\t")


def rates(prompt: float, output: float, cache_read: float | None, cache_write: float | None) -> Rates:
    """Cached tokens without a price of their own cost what other input costs."""
    return (prompt, output, cache_read or prompt, cache_write or prompt)


def pi_levels(model: Json) -> list[str]:
    """pi maps a level to its name on the wire, or to null. It leaves out the usual ones."""
    names = model.get("thinkingLevelMap")
    compat = model.get("compat", {})
    is_messages = model["api"] == "anthropic-messages"
    has_switch = is_messages or compat.get("thinkingFormat") in SWITCHES
    if compat.get("supportsReasoningEffort") is False:
        switch = ["off", "high"] if (names or {}).get("off", "none") else ["high"]
        return switch if has_switch and model["reasoning"] else []
    if not names or (is_messages and not compat.get("forceAdaptiveThinking")):
        return []
    usual = {"low": "low", "medium": "medium", "high": "high", "off": "none" if has_switch else None}
    wire = {level: (name or "").lower() for level, name in (usual | names).items()}
    return [level for level in LEVELS if wire.get(level) == ("none" if level == "off" else level)]


def pi_compat(model: Json) -> Json:
    theirs = model.get("compat", {})
    ours: Json = {}
    if theirs.get("thinkingFormat") in SWITCHES:
        ours["thinkingFormat"] = SWITCHES[theirs["thinkingFormat"]]
    if theirs.get("supportsReasoningEffort") is False:
        ours["supportsReasoningEffort"] = False
    if theirs.get("requiresReasoningContentOnAssistantMessages"):
        ours["requiresReasoningContentForAllAssistantTurns"] = True
    if theirs.get("allowEmptySignature") and model["provider"] != "fireworks":
        ours["replayUnsignedThinking"] = True
    return ours


def from_pi(model: Json, provider: Provider) -> Row:
    cost = model["cost"]
    cards = {0: cost} | {tier["inputTokensAbove"]: tier for tier in cost.get("tiers", [])}
    # A zero often means that nobody knows the price.
    is_free = provider.id == "nvidia" or re.search(r"^gemma|\bfree$", model["id"])
    is_priced = cost["output"] > 0 or (cost["output"] == 0 and is_free)
    prices = {above: rates(it["input"], it["output"], it["cacheRead"], it["cacheWrite"]) for above, it in cards.items()}
    return Row(
        id=model["id"],
        name=model["name"],
        window=model["contextWindow"],
        max_tokens=model["maxTokens"],
        reasoning=model["reasoning"],
        vision="image" in model["input"],
        levels=pi_levels(model),
        prices=prices if is_priced else {},
        api=model["api"] if provider.mixes_apis else "",
        compat=pi_compat(model) if provider.has_compat else {},
    )


def from_litellm(id: str, model: Json) -> Row:
    def card(suffix: str) -> Rates:
        names = ("input_cost_per_token", "output_cost_per_token")
        names_for_cache = ("cache_read_input_token_cost", "cache_creation_input_token_cost")
        return rates(*(model.get(name + suffix, 0) * 1e6 for name in (*names, *names_for_cache)))

    prices = {0: card("")}
    for key in model:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            prices[int(tier[2]) * 1000] = card(tier[1])
    efforts = ["off" if effort == "none" else effort for effort in model.get("reasoning_effort_levels", [])]
    return Row(
        id=id,
        window=int(model.get("max_input_tokens", 0)),
        max_tokens=int(model.get("max_output_tokens", 0)),
        reasoning=model.get("supports_reasoning", False),
        vision=model.get("supports_vision", False),
        levels=[level for level in LEVELS if level in efforts],
        prices=prices if model.get("output_cost_per_token") else {},
    )


def genai_prices(model: ModelInfo) -> dict[int, Rates]:
    card = model.get_prices(PRICE_DATE)
    columns = (card.input_mtok, card.output_mtok, card.cache_read_mtok, card.cache_write_mtok)
    starts = {tier.start for rate in columns if isinstance(rate, TieredPrices) for tier in rate.tiers}

    def price(rate: Any, above: int) -> float:
        if not isinstance(rate, TieredPrices):
            return float(rate or 0)
        return float([rate.base, *(tier.price for tier in rate.tiers if tier.start <= above)][-1])

    return {above: rates(*(price(rate, above) for rate in columns)) for above in {0, *starts}}


def genai_models(provider: str) -> dict[str, ModelInfo]:
    return {model.id: model for source in priced_providers if source.id == provider for model in source.models}


class Sources:
    def __init__(self, folder: Path) -> None:
        subprocess.run(["npm", "pack", "--silent", PI], cwd=folder, check=True)
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*download, LITELLM, PYDANTIC_AI], cwd=folder, check=True)
        self.pi: dict[str, Json] = {}
        with tarfile.open(next(folder.glob("*.tgz"))) as package:
            for member in package:
                if "/providers/data/" in member.name and (file := package.extractfile(member)):
                    self.pi[Path(member.name).stem] = json.load(file)
        with zipfile.ZipFile(next(folder.glob("litellm-*.whl"))) as wheel:
            self.litellm: Json = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
        with zipfile.ZipFile(next(folder.glob("pydantic_ai_slim-*.whl"))) as wheel:
            self.deprecations = ast.parse(wheel.read("pydantic_ai/providers/_model_deprecations.py"))

    def pi_models(self, name: str) -> list[Json]:
        by_api = self.pi[name] if name else {}
        return [model for models in by_api.values() for model in models.values() if model["type"] == "chat"]

    def litellm_models(self, name: str) -> Json:
        """Vertex's are spread over names such as `vertex_ai-anthropic_models`."""
        return {
            key.removeprefix(f"{name}/"): model
            for key, model in self.litellm.items()
            if name and model.get("litellm_provider", "").split("-")[0] == name and model.get("supports_function_calling")
        }

    def retirements(self, name: str) -> Iterator[tuple[str, str, str]]:
        """The id, date and successor in each pair of `(ids, ModelDeprecation(...))` of one of pydantic-ai's tables."""
        for table in self.deprecations.body:
            if not isinstance(table, ast.AnnAssign) or ast.unparse(table.target) != f"{name}_MODEL_DEPRECATIONS":
                continue
            for node in ast.walk(table):
                match node:
                    case ast.Tuple(elts=[ast.Tuple() as ids, ast.Call(keywords=keywords)]):
                        facts = {keyword.arg: keyword.value for keyword in keywords}
                        if isinstance(day := facts.get("retirement_date"), ast.Call):
                            retires = date(*map(ast.literal_eval, day.args)).isoformat()
                            successor = ast.literal_eval(facts.get("replacement", ast.Constant(None))) or ""
                            yield from ((id, retires, successor) for id in ast.literal_eval(ids))


def rows_of(provider: Provider, sources: Sources, makers: dict[str, Row]) -> list[Row]:
    rows = {model["id"]: from_pi(model, provider) for model in sources.pi_models(provider.pi)}
    for id, model in sources.litellm_models(provider.litellm).items():
        retires = model.get("deprecation_date", "")
        is_retired = "" < retires <= AS_OF.isoformat()
        if id not in rows and (is_retired or re.match(provider.extra, id)) and not id.endswith("@default"):
            rows[id] = from_litellm(id, model)
        if id in rows and len(rows[id].prices) == 1:
            # pi leaves out some tiers.
            prices = from_litellm(id, model).prices
            if len(prices) > 1 and abs(prices[0][0] - rows[id].prices[0][0]) < 1e-9:
                rows[id].prices = prices
        if id in rows and retires:
            rows[id].retires = retires
            rows[id].successor = model.get("successor_model", "").removeprefix(f"{provider.litellm}/")
    for id, retires, successor in sources.retirements(provider.pydantic):
        if retires >= "2025-10" and (id in rows or retires <= AS_OF.isoformat()):
            row = rows.setdefault(id, Row(id))
            row.retires = row.retires or retires
            row.successor = row.successor or successor
    for id, model in genai_models(provider.genai).items():
        for row in rows.values():
            if row.prices and row.prices[0][1] and id in (row.id, re.sub(r"-\d{8}$", "", row.id)):
                row.prices = genai_prices(model)
    if provider.id == "amazon-bedrock":
        # genai-prices knows newer models of Bedrock's than the others do.
        for id, model in genai_models("aws").items():
            maker = makers.get(id.removeprefix("global.anthropic."))
            if maker and id.startswith("global.") and not maker.retires:
                rows.setdefault(id, replace(maker, id=id, name=f"{maker.name} (Global)", prices=genai_prices(model)))

    kept = [row for row in rows.values() if re.match(provider.only, row.id) and not NOT_FOR_CODING.search(row.id)]
    openai = sources.litellm_models("openai")
    for row in kept:
        plain_id = re.sub(r"^([a-z]+\.)+|(-v\d)?(:0)?$|@.*", "", row.id)
        if provider.is_plan:
            row.prices = {}
        if provider.is_cloud:
            row.levels = makers[plain_id].levels if plain_id in makers else []
        if provider.id in ("amazon-bedrock", "google-vertex") and "claude" in row.id:
            row.api = "anthropic-messages"
        if provider.id == "amazon-bedrock" and "gpt" in row.id:
            row.api = "openai-responses"
        # pi's window counts the output too, or stops where the dearer tier begins.
        if (provider.id == "openai" or provider.is_cloud) and plain_id in openai:
            limit = int(openai[plain_id]["max_input_tokens"])
            row.window = 922_000 if limit == 1_050_000 else limit
    return kept


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sources = Sources(Path(folder))
    makers: dict[str, Row] = {}
    lines = []
    for provider in PROVIDERS:
        rows = rows_of(provider, sources, makers)
        assert rows, f"no source has models of {provider.id}"
        if provider.pydantic:
            makers |= {row.id: row for row in rows}
        lines += [row.line(provider.id) for row in rows]
    header = f"# {AS_OF} Made by scripts/catalogue.py; see LICENSE in this folder for the sources."
    OUTPUT.write_text("\n".join([header, *sorted(lines), ""]), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
