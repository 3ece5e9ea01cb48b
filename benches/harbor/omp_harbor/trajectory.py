"""Turns a session into a trajectory in ATIF, Harbor's format."""

from collections.abc import Iterable
from pathlib import Path

from harbor.models.trajectories import (
    Agent,
    ContentPart,
    FinalMetrics,
    ImageSource,
    Metrics,
    Observation,
    ObservationResult,
    Step,
    SubagentTrajectoryRef,
    ToolCall,
    Trajectory,
)

from .journal import Journal, Json, Session, Usage, model_of

# The folder of images, beside `trajectory.json`.
BLOBS = "blobs"
TOTALS_NOTE = "final_metrics also counts what has no step here: subagents, summaries and refreshes of the cache."


def convert(session: Session, version: str, logs: Path) -> Trajectory | None:
    """`None` if omp was stopped before it had recorded the prompt."""
    # A subagent without steps has no trajectory, so nothing may refer to it.
    started = {name for name, journal in session.subagents.items() if _Steps(logs, set()).of(journal)}

    def trajectory(name: str, journal: Journal, paid: Iterable[Json]) -> Trajectory | None:
        steps = _Steps(logs, started).of(journal)
        if not steps:
            return None
        notes = TOTALS_NOTE
        if journal.damaged_lines:
            notes += f" Damaged lines of the journal that were left out: {journal.damaged_lines}."
        model = next((step.model_name for step in steps if step.model_name), None)
        return Trajectory(
            session_id=journal.session_id,
            trajectory_id=name,
            agent=Agent(name="omp", version=version, model_name=model),
            steps=steps,
            notes=notes,
            final_metrics=_totals(paid, len(steps)),
        )

    main = trajectory("Main", session.main, session.paid_replies())
    if main is not None:
        children = (trajectory(name, journal, journal.paid_replies()) for name, journal in session.subagents.items())
        main.subagent_trajectories = [child for child in children if child] or None
    return main


def _totals(paid: Iterable[Json], steps: int) -> FinalMetrics:
    usage = sum(map(Usage.of, paid), Usage())
    return FinalMetrics(
        total_prompt_tokens=usage.prompt,
        total_cached_tokens=usage.cached,
        total_completion_tokens=usage.output,
        total_cost_usd=usage.dollars,
        total_steps=steps,
        extra={"cost_is_estimate": usage.is_estimate},
    )


class _Steps:
    """Gathers the steps of one journal. A tool's result joins the step that called for it."""

    def __init__(self, logs: Path, subagents: set[str]) -> None:
        self.logs = logs
        self.subagents = subagents
        self.steps: list[Step] = []
        self.step_of_call: dict[str, Step] = {}
        self.thinking_level: str | None = None

    def of(self, journal: Journal) -> list[Step]:
        for entry in journal.entries:
            match entry:
                case {"type": "thinking_level_change"}:
                    self.thinking_level = entry["thinkingLevel"]
                case {"type": "message", "message": {"role": "user", "content": content}}:
                    self._add(entry, source="user", message=self._content(content))
                case {"type": "message", "message": {"role": "assistant"}}:
                    self._add_reply(entry)
                case {"type": "message", "message": {"role": "toolResult"}}:
                    self._add_result(entry)
                case {"type": "custom_message"}:
                    extra: Json = {"kind": entry["customType"]}
                    self._add(entry, source="system", message=self._content(entry["content"]), extra=extra)
                case {"type": "compaction"}:
                    change = {"type": "compaction", "boundary": "replace"}
                    extra = {"context_management": change, "method": entry["method"]}
                    self._add(entry, source="system", message=entry["summary"], extra=extra)
        return self.steps

    def _add(self, entry: Json, **fields: object) -> Step:
        step = Step.model_validate({"step_id": len(self.steps) + 1, "timestamp": entry["timestamp"], **fields})
        self.steps.append(step)
        return step

    def _add_reply(self, entry: Json) -> None:
        reply = entry["message"]
        blocks = reply["content"]
        calls = [
            ToolCall(tool_call_id=block["id"], function_name=block["name"], arguments=block["arguments"])
            for block in blocks
            if block["type"] == "toolCall"
        ]
        usage = Usage.of(reply)
        extra = {"stop_reason": reply["stopReason"]}
        if "errorMessage" in reply:
            extra["error"] = reply["errorMessage"]
        step = self._add(
            entry,
            source="agent",
            model_name=model_of(reply),
            reasoning_effort=self.thinking_level,
            message=_joined(blocks, "text"),
            reasoning_content=_joined(blocks, "thinking") or None,
            tool_calls=calls or None,
            metrics=Metrics(
                prompt_tokens=usage.prompt,
                cached_tokens=usage.cached,
                completion_tokens=usage.output,
                cost_usd=usage.dollars,
            ),
            llm_call_count=1,
            extra=extra,
        )
        for call in calls:
            self.step_of_call[call.tool_call_id] = step

    def _add_result(self, entry: Json) -> None:
        result = entry["message"]
        content = self._content(result["content"])
        step = self.step_of_call.get(result["toolCallId"])
        if step is None:
            # The call was on a damaged line.
            self._add(entry, source="system", message=content, extra={"kind": "toolResult"})
            return
        names = result.get("details", {}).get("agents", []) if result["toolName"] == "task" else []
        references = [SubagentTrajectoryRef(trajectory_id=name) for name in names if name in self.subagents]
        step.observation = step.observation or Observation(results=[])
        step.observation.results.append(
            ObservationResult(
                source_call_id=result["toolCallId"],
                content=content,
                subagent_trajectory_ref=references or None,
                extra={"is_error": result["isError"]},
            )
        )

    def _content(self, blocks: list[Json]) -> str | list[ContentPart]:
        if all(block["type"] == "text" for block in blocks):
            return _joined(blocks, "text")
        return [self._part(block) for block in blocks]

    def _part(self, block: Json) -> ContentPart:
        if block["type"] == "text":
            return ContentPart(type="text", text=block["text"])
        digest = block["data"].removeprefix("blob:sha256:")
        path = f"{BLOBS}/{digest}"
        # An image that omp could not store is inline, and ATIF takes only files.
        if digest == block["data"] or not (self.logs / path).is_file():
            return ContentPart(type="text", text="[An image whose file is not among the logs]")
        return ContentPart(type="image", source=ImageSource(media_type=block["mimeType"], path=path))


def _joined(blocks: list[Json], kind: str) -> str:
    """The words of the `text` or the `thinking` blocks, each of which has them in a field of that name."""
    return "\n".join(block[kind] for block in blocks if block["type"] == kind)
